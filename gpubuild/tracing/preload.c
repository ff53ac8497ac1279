// Preloaded into the programs that a job starts, to log the paths that they open or look for.
//
// A record is a letter, an absolute path and a zero byte. The letter is `r` for a path that exists,
// `m` for one that is missing, `l` for a folder that is listed, `w` for a file that is written, and
// `x` for the name by which a program was started.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE  // which defines some of the functions that are defined here
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

static char log_path[PATH_MAX];

// It makes system calls itself, since the C library's names for them lead back here.
static void note(char kind, long folder, long address) {
  const char *path = (const char *)address;
  if (!log_path[0] || !path || !path[0]) return;
  int saved = errno;
  char record[2 * PATH_MAX + 2];
  long length = 0, size = (long)strnlen(path, PATH_MAX);
  if (kind == 'r' && syscall(SYS_faccessat, (int)folder, path, F_OK)) kind = 'm';
  if (path[0] != '/') {
    char link[32] = "/proc/self/cwd";
    if ((int)folder != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", (int)folder);
    length = syscall(SYS_readlinkat, AT_FDCWD, link, record + 1, PATH_MAX - 1);
    if (length >= 0) record[++length] = '/';
  }
  // A program may close descriptors that it does not know, so none stays open.
  long log = length < 0 ? -1 : syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND);
  if (log >= 0) {
    record[0] = kind;
    memcpy(record + 1 + length, path, (size_t)size);
    record[1 + length + size] = 0;
    syscall(SYS_write, log, record, 2 + length + size);
    syscall(SYS_close, log);
  }
  errno = saved;
}

static char by_flags(long flags) {
  return (flags & O_ACCMODE) == O_WRONLY || flags & (O_TRUNC | O_EXCL) ? 'w' : 'r';
}

static char by_mode(long mode) { return *(const char *)mode == 'r' ? 'r' : 'w'; }

// Each of these functions takes at most five integers or pointers, which travel in registers.
typedef long function(long, long, long, long, long);
#define WRAP(name, kind, folder, path)                           \
  function wrap_##name __asm__(#name);                           \
  long wrap_##name(long a, long b, long c, long d, long e) {     \
    static function *_Atomic next;                               \
    if (!next) next = (function *)dlsym(RTLD_NEXT, #name);       \
    note(kind, folder, path);                                    \
    return next(a, b, c, d, e);                                  \
  }
#define WRAP_64(name, kind, folder, path) \
  WRAP(name, kind, folder, path) WRAP(name##64, kind, folder, path)

WRAP_64(open, by_flags(b), AT_FDCWD, a)
WRAP_64(openat, by_flags(c), a, b)
WRAP(__open_2, by_flags(b), AT_FDCWD, a)
WRAP(__open64_2, by_flags(b), AT_FDCWD, a)
WRAP(__openat_2, by_flags(c), a, b)
WRAP(__openat64_2, by_flags(c), a, b)
WRAP_64(fopen, by_mode(b), AT_FDCWD, a)
WRAP_64(freopen, by_mode(b), AT_FDCWD, a)
WRAP_64(stat, 'r', AT_FDCWD, a)
WRAP_64(lstat, 'r', AT_FDCWD, a)
WRAP_64(fstatat, 'r', a, b)
WRAP_64(__xstat, 'r', AT_FDCWD, b)
WRAP_64(__lxstat, 'r', AT_FDCWD, b)
WRAP(statx, 'r', a, b)
WRAP(access, 'r', AT_FDCWD, a)
WRAP(eaccess, 'r', AT_FDCWD, a)
WRAP(faccessat, 'r', a, b)
WRAP(execve, 'r', AT_FDCWD, a)
WRAP(opendir, 'l', AT_FDCWD, a)
WRAP_64(scandir, 'l', AT_FDCWD, a)
WRAP(fdopendir, 'l', a, (long)".")
WRAP(rename, 'w', AT_FDCWD, b)
WRAP(renameat, 'w', c, d)
WRAP(unlink, 'w', AT_FDCWD, a)
WRAP(unlinkat, 'w', a, b)
WRAP(remove, 'w', AT_FDCWD, a)

static int note_object(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  if (strchr(object->dlpi_name, '/')) note('r', AT_FDCWD, (long)object->dlpi_name);
  return 0;
}

// Wrapping dlopen would change where it searches, so what it has loaded is listed at the end.
__attribute__((destructor)) static void note_objects(void) { dl_iterate_phdr(note_object, NULL); }

__attribute__((constructor)) static void start(void) {
  const char *path = getenv("GPUBUILD_READS");
  snprintf(log_path, sizeof log_path, "%s", path ? path : "");
  char program[PATH_MAX] = "";
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
  note('r', AT_FDCWD, (long)program);
  note('x', AT_FDCWD, (long)getauxval(AT_EXECFN));
  note_objects();
}
