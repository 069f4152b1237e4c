// Preload this to have a program's name and the length of each region that it registers with an
// adapter appended to the file that REGISTRATION_LOG names.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>

namespace {

template <class... Rest>
ibv_mr* log_and_register(const char* function, ibv_pd* pd, void* addr, std::size_t length,
                         Rest... rest) {
  if (const char* file = std::getenv("REGISTRATION_LOG")) {
    std::ofstream(file, std::ios::app) << program_invocation_short_name << ' ' << length << '\n';
  }
  const auto real = reinterpret_cast<ibv_mr* (*)(ibv_pd*, void*, std::size_t, Rest...)>(
      dlsym(RTLD_NEXT, function));
  return real(pd, addr, length, rest...);
}

}  // namespace

// The parentheses keep the header's macro of the same name away.
extern "C" ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return log_and_register("ibv_reg_mr", pd, addr, length, access);
}

extern "C" ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova,
                                    unsigned access) {
  return log_and_register("ibv_reg_mr_iova2", pd, addr, length, iova, access);
}
