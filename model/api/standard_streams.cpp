// Debian compiles libhdf5.a for executables, so it addresses stdout and stderr relative to its own code. In a shared
// library that requires definitions within the library. The linker's --wrap option redirects its references to these.
#include <cstdio>

// NOLINTBEGIN(bugprone-reserved-identifier): --wrap prescribes the names.
extern "C" {
extern std::FILE* __real_stdout;
extern std::FILE* __real_stderr;
[[gnu::visibility("hidden")]] std::FILE* __wrap_stdout = __real_stdout;
[[gnu::visibility("hidden")]] std::FILE* __wrap_stderr = __real_stderr;
}
// NOLINTEND(bugprone-reserved-identifier)
