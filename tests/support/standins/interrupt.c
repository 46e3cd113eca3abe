/* Preloaded into a process, it numbers the calls that change its slots, its baselines or its ledger of commands.
 * Call number INTERRUPT_AT kills the process, or with INTERRUPT_WITH=full finds the disk full, as do all later ones.
 * Each call is logged to INTERRUPT_LOG. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int count;

static int is_ours(const char *path) { return strstr(path, "/monitors/") || strstr(path, "/state/commands") ||
                                              strstr(path, "/state/baselines/"); }

static int fails(const char *call, const char *path) {
  if (!is_ours(path)) return 0;
  int number = __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST), at = atoi(getenv("INTERRUPT_AT"));
  FILE *log = fopen(getenv("INTERRUPT_LOG"), "a");
  fprintf(log, "%s %s\n", call, strrchr(path, '/') + 1);
  fclose(log);
  if (!at || number < at) return 0;
  if (strcmp(getenv("INTERRUPT_WITH"), "full")) kill(getpid(), SIGKILL);
  errno = ENOSPC;
  return 1;
}

static const char *path_of(int descriptor, char path[static 4096]) {
  char link[32];
  sprintf(link, "/proc/self/fd/%d", descriptor);
  ssize_t length = readlink(link, path, 4095);
  path[length < 0 ? 0 : length] = 0;
  return path;
}

ssize_t write(int descriptor, const void *data, size_t size) {
  char path[4096];
  if (!is_ours(path_of(descriptor, path))) return REAL(write)(descriptor, data, size);
  ssize_t half = REAL(write)(descriptor, data, size / 2); /* so that a torn file is left */
  return fails("write", path) ? -1 : half + REAL(write)(descriptor, (const char *)data + half, size - half);
}

int fsync(int descriptor) {
  char path[4096];
  return fails("fsync", path_of(descriptor, path)) ? -1 : REAL(fsync)(descriptor);
}

int open64(const char *path, int flags, ...) {
  __builtin_va_list more;
  __builtin_va_start(more, flags);
  int mode = flags & (O_CREAT | O_TMPFILE) ? __builtin_va_arg(more, int) : 0;
  __builtin_va_end(more);
  return flags & O_CREAT && fails("create", path) ? -1 : REAL(open64)(path, flags, mode);
}

int rename(const char *from, const char *to) { return fails("rename", to) ? -1 : REAL(rename)(from, to); }

int unlink(const char *path) { return fails("unlink", path) ? -1 : REAL(unlink)(path); }
