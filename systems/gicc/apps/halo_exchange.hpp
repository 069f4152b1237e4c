#pragma once

#include <hetbench/gicc_kernel.hpp>

namespace hetbench::gicc::apps {

/// A rank's layers are in two buffers that take turns, each with a halo before and after.
struct HaloLayout {
  Offset buffers;
  std::uint64_t buffer_bytes;
  std::uint32_t layers;
  std::uint32_t tiles;  ///< A layer is this many tiles wide.
  Batch halos;
  Signal from_before;  ///< A rank at an end of the grid lacks one of these two signals.
  Signal from_after;
  std::uint64_t epoch;  ///< `halos` has this epoch before the first step.
};

/// One block's piece of work. Its layers are counted without the halo.
struct Tile {
  std::uint32_t first;
  std::uint32_t layers;
  std::uint32_t across;
};

/// A stencil whose outer layers leave as soon as they are done, while the interior is computed.
///
/// A neighbour cannot overwrite a halo that is still being read, nor can a source be overwritten
/// before it has left: either would first need this rank's next halo to have arrived.
template <class Field>
struct HaloExchange : Program {
  static constexpr bool kHasEdges = true;
  static constexpr bool kComputes = true;
  static constexpr unsigned kLeastResident = 2;
  static_assert(Field::kRadius <= Field::kTileLayers);
  struct Arguments {
    HaloLayout layout;
    Field field;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void edges(Link& link, const Arguments& a, std::uint64_t step) {
    const HaloLayout& layout = a.layout;
    const unsigned blocks = gpu::lesser(link.block.blocks(), 2 * layout.tiles);
    if (link.index >= blocks) return;
    const std::uint32_t last = first_of_last_edge(layout);
    HETBENCH_ROLLED
    for (std::uint32_t item = link.index; item < 2 * layout.tiles; item += blocks) {
      update(link, a, step,
             item % 2 == 0 ? Tile{0, Field::kRadius, item / 2}
                           : Tile{last, layout.layers - last, item / 2});
    }
    link.communicate([&] { link.trigger_together(layout.halos, blocks); });
  }

  template <class Link>
  HETBENCH_KERNEL_CODE static void interior(Link& link, const Arguments& a, std::uint64_t step) {
    const std::uint32_t end = first_of_last_edge(a.layout);
    const std::uint32_t items =
        gpu::ceil_div(end - Field::kRadius, Field::kTileLayers) * a.layout.tiles;
    const unsigned blocks = link.block.blocks();
    // The last blocks take the first items, since the first blocks have computed the edges.
    HETBENCH_ROLLED
    for (std::uint32_t item = blocks - 1 - link.index; item < items; item += blocks) {
      const std::uint32_t first = Field::kRadius + item / a.layout.tiles * Field::kTileLayers;
      update(link, a, step,
             {first, gpu::lesser<std::uint32_t>(Field::kTileLayers, end - first),
              item % a.layout.tiles});
    }
  }

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    if (a.layout.from_before.exists()) link.wait(a.layout.from_before, a.layout.epoch + step + 1);
    if (a.layout.from_after.exists()) link.wait(a.layout.from_after, a.layout.epoch + step + 1);
  }

 private:
  HETBENCH_KERNEL_CODE static std::uint32_t first_of_last_edge(const HaloLayout& layout) {
    return gpu::greater<std::uint32_t>(Field::kRadius, layout.layers - Field::kRadius);
  }

  template <class Link>
  HETBENCH_KERNEL_CODE static void update(Link& link, const Arguments& a, std::uint64_t step,
                                          const Tile& tile) {
    const std::uint64_t turn = (a.layout.epoch + step) & 1;
    const auto buffer = [&](std::uint64_t which) {
      return link.template at<float>(a.layout.buffers + which * a.layout.buffer_bytes);
    };
    if (tile.layers > 0) a.field.update(link.block, buffer(1 - turn), buffer(turn), step, tile);
  }
};

}  // namespace hetbench::gicc::apps
