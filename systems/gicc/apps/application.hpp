#pragma once

#include <hetbench/gicc.hpp>

#include "workloads/stencil/slab.hpp"

namespace hetbench::gicc::apps {

/// One rank's share of one of the paper's applications. Making one and running it are collective.
class Application : public gpu::Interface {
 public:
  struct Result {
    std::size_t layer_cells = 0;
    std::vector<float> cells;     ///< These are the cells of this rank's layers.
    std::vector<float> previous;  ///< Jacobi also gives them as they were a step earlier.
  };

  /// Runs that many steps, starting from the initial state each time.
  virtual Timing run(std::size_t steps, Deadline deadline) = 0;
  [[nodiscard]] virtual Result result(Deadline deadline) = 0;
  [[nodiscard]] virtual Runtime& runtime() = 0;
};

/// Each of these throws InputError if the grid is too small for the number of ranks.
std::unique_ptr<Application> make_jacobi(Group& group, gpu::Device& device,
                                         const stencil::Grid& grid, const Options& options);
std::unique_ptr<Application> make_minimod(Group& group, gpu::Device& device,
                                          const stencil::Grid& grid, const Options& options);
/// Each step of this one adds a whole product, of `layers` rows by a square matrix.
std::unique_ptr<Application> make_matmul(Group& group, gpu::Device& device,
                                         const stencil::Grid& grid, const Options& options);

}  // namespace hetbench::gicc::apps
