// Preload this to have a program's name and the length of each region that it registers with an
// adapter appended to the file that REGISTRATION_LOG names. It declares libibverbs's two entry
// points itself, since <infiniband/verbs.h> hides their names behind macros.
#include <dlfcn.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <fstream>

namespace {

template <class... Rest>
void* log_and_register(const char* function, void* domain, void* address, std::size_t length,
                       Rest... rest) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment by now
  if (const char* file = std::getenv("REGISTRATION_LOG")) {
    std::ofstream(file, std::ios::app) << program_invocation_short_name << ' ' << length << '\n';
  }
  const auto real =
      reinterpret_cast<void* (*)(void*, void*, std::size_t, Rest...)>(dlsym(RTLD_NEXT, function));
  return real(domain, address, length, rest...);
}

}  // namespace

extern "C" void* ibv_reg_mr(void* domain, void* address, std::size_t length, int access) {
  return log_and_register("ibv_reg_mr", domain, address, length, access);
}

extern "C" void* ibv_reg_mr_iova2(void* domain, void* address, std::size_t length,
                                  std::uint64_t iova, unsigned access) {
  return log_and_register("ibv_reg_mr_iova2", domain, address, length, iova, access);
}
