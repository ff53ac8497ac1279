/* Each gpubuild library in a process has its own copy of this driver. On a GPU they would share one
 * context, and so each other's device memory. Here they find each other through an ELF note, which
 * unlike a symbol needs no export and cannot clash. */
#include <link.h>
#include <string.h>

#include "memory.h"

/* The type of the note names the shared members of gb_cpu_region and the source of its storage. */
#define NOTE_TYPE 1
#define NOTE_NAME "gpubuild-cpu"
#define TEXT_OF(macro) QUOTED(macro)
#define QUOTED(text) #text

__asm__(".pushsection .note.gpubuild.cpu,\"a\",%note\n"
        ".p2align 2\n"
        ".long 2f - 1f, 4, " TEXT_OF(NOTE_TYPE) "\n"
                                                "1: .asciz \"" NOTE_NAME "\"\n"
                                                "2: .p2align 2\n"
                                                ".hidden gb_cpu_lend\n"
                                                ".long gb_cpu_lend - .\n"
                                                ".popsection\n");

/* The sanitizer does not see what another library writes. */
gb_cpu_region *gb_cpu_lend(uintptr_t address) {
  gb_cpu_region *region = gb_cpu_retain_own(address);
  if (region) region->is_lent = true;
  return region;
}

typedef struct query {
  uintptr_t address;
  gb_cpu_region *region;
} query;

static size_t padded(size_t bytes) { return (bytes + 3) / 4 * 4; }

static void ask_notes(const char *at, const char *end, query *asked) {
  while (!asked->region && end - at >= (ptrdiff_t)sizeof(ElfW(Nhdr))) {
    const ElfW(Nhdr) *note = (const void *)at;
    const char *name = at + sizeof *note, *description = name + padded(note->n_namesz);
    at = description + padded(note->n_descsz);
    if (at > end || note->n_type != NOTE_TYPE || note->n_namesz != sizeof NOTE_NAME) continue;
    if (memcmp(name, NOTE_NAME, sizeof NOTE_NAME) != 0) continue;
    uintptr_t hold = (uintptr_t)description + (uintptr_t)*(const int32_t *)description;
    asked->region = ((gb_cpu_region * (*)(uintptr_t)) hold)(asked->address);
  }
}

static int ask_object(struct dl_phdr_info *object, size_t size, void *asked) {
  (void)size;
  for (int index = 0; index < object->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
    if (segment->p_type != PT_NOTE || segment->p_align != 4) continue;
    const char *start = (const char *)(object->dlpi_addr + segment->p_vaddr);
    ask_notes(start, start + segment->p_memsz, asked);
  }
  return ((query *)asked)->region != NULL;
}

gb_cpu_region *gb_cpu_retain(uintptr_t address, bool *is_own) {
  query asked = {address, gb_cpu_retain_own(address)};
  *is_own = asked.region != NULL;
  if (!asked.region && gb_cpu_is_device_address(address)) dl_iterate_phdr(ask_object, &asked);
  return asked.region;
}
