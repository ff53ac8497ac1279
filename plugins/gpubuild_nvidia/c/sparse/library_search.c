#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

/* A library may need another that only this search finds, which may need a third. */
enum { MAX_DEPTH = 2, MAX_NEEDED = 4 };

typedef struct search {
  const char *name;
  int depth;
  void *library;
  gb_error *error; /* why the first file of that name did not load; else empty */
} search;

static void *find(const char *name, int depth, gb_error *error);

/* The loader's message starts with the name of the library that it could not open. */
static bool try_open(search *search, const char *path) {
  for (int tries = 0; !(search->library = dlopen(path, RTLD_NOW | RTLD_LOCAL)); tries++) {
    gb_error reason, ignored;
    gb_error_set(&reason, GB_NO_DEVICE, "%s", dlerror());
    char needed[NAME_MAX + 1];
    snprintf(needed, sizeof needed, "%.*s", (int)strcspn(reason.message, ":"), reason.message);
    if (!strcmp(needed, search->name)) return false;
    if (!strchr(needed, '/') && search->depth < MAX_DEPTH && tries < MAX_NEEDED &&
        find(needed, search->depth + 1, &ignored))
      continue;
    if (!*search->error->message)
      gb_error_set(search->error, GB_NO_DEVICE, "%s does not load (%s)", path, reason.message);
    return false;
  }
  return true;
}

/* `root` is plain text, and `pattern` has wildcards. */
static bool try_under(search *search, const char *root, size_t length, const char *pattern) {
  char path[2 * PATH_MAX], *end = path;
  if (!length || length >= PATH_MAX) return false;
  for (size_t at = 0; at < length; *end++ = root[at++])
    if (strchr("*?[\\", root[at])) *end++ = '\\';
  size_t capacity = sizeof path - (size_t)(end - path);
  if ((size_t)snprintf(end, capacity, "%s/%s", pattern, search->name) >= capacity) return false;
  glob_t found;
  if (glob(path, 0, NULL, &found)) return false;
  for (size_t index = 0; index < found.gl_pathc && !search->library; index++)
    try_open(search, found.gl_pathv[index]);
  globfree(&found);
  return search->library;
}

static bool try_prefix(search *search, const char *root, size_t length) {
  return try_under(search, root, length, "/lib64") || try_under(search, root, length, "/lib") ||
         try_under(search, root, length, "/lib/python3*/site-packages/nvidia/*/lib");
}

static bool try_variable(search *search, const char *variable) {
  const char *root = secure_getenv(variable);
  return root && try_prefix(search, root, strlen(root));
}

static bool try_chosen_folders(search *search) {
  for (const char *at = secure_getenv("GPUBUILD_CUDA_LIBRARY_PATH"); at && *at;) {
    size_t length = strcspn(at, ":");
    if (try_under(search, at, length, "")) return true;
    at += length + (at[length] == ':');
  }
  return false;
}

/* A Python can run in its virtual environment without that being activated. */
static bool try_running_python(search *search) {
  const char *program = program_invocation_name, *bin = strstr(program, "/bin/python");
  return bin && getuid() == geteuid() && try_prefix(search, program, (size_t)(bin - program));
}

static bool try_beside_artifact(search *search) {
  Dl_info info;
  char path[PATH_MAX];
  if (!dladdr(&gb_this_program, &info)) return false;
  bool is_program = !strcmp(info.dli_fname, program_invocation_name);
  if (!realpath(is_program ? "/proc/self/exe" : info.dli_fname, path)) return false;
  size_t folder = (size_t)(strrchr(path, '/') - path);
  if (try_under(search, path, folder, "") || try_under(search, path, folder, "/nvidia/*/lib"))
    return true;
  const char *site = strstr(path, "/site-packages/");
  if (!site) site = strstr(path, "/dist-packages/");
  return site && try_under(search, path, (size_t)(strchr(site + 1, '/') - path), "/nvidia/*/lib");
}

static void *find(const char *name, int depth, gb_error *error) {
  static const char toolkit[] = "/usr/local/cuda";
  search search = {name, depth, NULL, error};
  *error->message = '\0';
  /* By its bare name, the loader gives a library that is already in the process. */
  bool found = try_chosen_folders(&search) || try_open(&search, name) ||
               try_variable(&search, "VIRTUAL_ENV") || try_variable(&search, "CONDA_PREFIX") ||
               try_running_python(&search) || try_beside_artifact(&search) ||
               try_variable(&search, "CUDA_HOME") || try_variable(&search, "CUDA_PATH") ||
               try_prefix(&search, toolkit, sizeof toolkit - 1);
  if (!found && !*error->message) gb_error_set(error, GB_NO_DEVICE, "cannot find %s", name);
  return search.library;
}

void *gb_cuda_find_library(const char *name, gb_error *error) { return find(name, 0, error); }
