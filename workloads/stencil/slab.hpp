#pragma once

#include <cstddef>

namespace hetbench::stencil {

/// A problem that is split into layers along its first axis. The other axes have `side` cells.
struct Grid {
  std::size_t side = 0;
  std::size_t layers = 0;
};

/// One rank's layers.
struct Slab {
  Slab(const Grid& grid, std::size_t rank, std::size_t ranks)
      : first(grid.layers * rank / ranks),
        layers(grid.layers * (rank + 1) / ranks - first),
        most((grid.layers + ranks - 1) / ranks) {}

  std::size_t first;
  std::size_t layers;
  std::size_t most;  ///< No rank has more than this.
};

}  // namespace hetbench::stencil
