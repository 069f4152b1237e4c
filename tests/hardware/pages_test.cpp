#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <hetbench/detail/pages.hpp>
#include <hetbench/units.hpp>

namespace hetbench {
namespace {

// The build folder is on a disk, where /tmp may not be. ext4 places a large
// mapping as far past a huge page's boundary as its offset is, whatever address is asked for.
TEST(Pages, MapsALargePartOfAFileFromAnyPage) {
  const FileDescriptor file(open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (!file) GTEST_SKIP() << "no scratch file here: " << last_error();
  ASSERT_EQ(ftruncate(file.get(), 16 * kMiB), 0);
  for (const std::size_t offset : {0 * kKiB, 64 * kKiB, 2 * kMiB, 3 * kMiB + 64 * kKiB}) {
    const Pages pages = Pages::map_file(file.get(), offset, 5'000'000);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(pages.data()) % kHugePage, offset % kHugePage);
    pages.data()[1] = std::byte{7};
    char stored = 0;
    ASSERT_EQ(pread(file.get(), &stored, 1, static_cast<off_t>(offset) + 1), 1);
    EXPECT_EQ(stored, 7);
  }
}

}  // namespace
}  // namespace hetbench
