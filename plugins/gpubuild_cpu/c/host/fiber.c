#include "fiber.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#define WITH_ASAN
#include <sanitizer/asan_interface.h>
#elif defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

/* Pushes the callee-saved registers, stores the stack pointer in `*from`, and pops from `to`. */
void gb_cpu_swap_stacks(void **from, void *to);

#define DEFINE_SWAP(body)                                                                          \
  __asm__(".pushsection .text.gb_cpu_swap_stacks,\"ax\",%progbits\n"                               \
          ".p2align 4\n"                                                                           \
          ".globl gb_cpu_swap_stacks\n"                                                            \
          ".hidden gb_cpu_swap_stacks\n"                                                           \
          ".type gb_cpu_swap_stacks,%function\n"                                                   \
          "gb_cpu_swap_stacks:\n" body ".size gb_cpu_swap_stacks,.-gb_cpu_swap_stacks\n"           \
          ".popsection\n")

#if defined(__x86_64__)
/* The last word stands for the return address that a call of the entry would have pushed. */
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
DEFINE_SWAP("push %rbp\n push %rbx\n push %r12\n push %r13\n push %r14\n push %r15\n"
            "mov %rsp, (%rdi)\n mov %rsi, %rsp\n"
            "pop %r15\n pop %r14\n pop %r13\n pop %r12\n pop %rbx\n pop %rbp\n"
            "ret\n");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 1 };
DEFINE_SWAP("stp x29, x30, [sp, #-160]!\n"
            "stp x19, x20, [sp, #16]\n stp x21, x22, [sp, #32]\n stp x23, x24, [sp, #48]\n"
            "stp x25, x26, [sp, #64]\n stp x27, x28, [sp, #80]\n"
            "stp d8, d9, [sp, #96]\n stp d10, d11, [sp, #112]\n"
            "stp d12, d13, [sp, #128]\n stp d14, d15, [sp, #144]\n"
            "mov x2, sp\n str x2, [x0]\n mov sp, x1\n"
            "ldp x19, x20, [sp, #16]\n ldp x21, x22, [sp, #32]\n ldp x23, x24, [sp, #48]\n"
            "ldp x25, x26, [sp, #64]\n ldp x27, x28, [sp, #80]\n"
            "ldp d8, d9, [sp, #96]\n ldp d10, d11, [sp, #112]\n"
            "ldp d12, d13, [sp, #128]\n ldp d14, d15, [sp, #144]\n"
            "ldp x29, x30, [sp], #160\n"
            "ret\n");
#else
#error "the cpu device runs on x86-64 and AArch64; leave `cpu` out of the project's targets"
#endif

/* A guard splits its mapping in two, and Linux gives a whole process about 65,000 mappings. It is
 * a second defence, since kernels check their own use of the stack, so later stacks go without. */
enum { GUARD = 64 * 1024, MAX_GUARDS = 8192 };
static atomic_uint guards;

bool gb_cpu_fiber_create(gb_cpu_fiber *fiber, size_t size) {
  char *mapping = mmap(NULL, GUARD + size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) return false;
  *fiber = (gb_cpu_fiber){.stack = mapping + GUARD, .size = size};
  fiber->guarded = guards++ < MAX_GUARDS && mprotect(mapping, GUARD, PROT_NONE) == 0;
  if (!fiber->guarded) {
    guards--;
    madvise(mapping, GUARD + size, MADV_NOHUGEPAGE); /* neighbours merge into one large mapping */
  }
  return true;
}

static void forget_frames(gb_cpu_fiber *fiber) {
#if defined(WITH_ASAN)
  ASAN_UNPOISON_MEMORY_REGION(fiber->stack, fiber->size);
#elif defined(WITH_TSAN)
  if (fiber->sanitizer) __tsan_destroy_fiber(fiber->sanitizer);
#endif
  fiber->sanitizer = NULL;
}

void gb_cpu_fiber_destroy(gb_cpu_fiber *fiber) {
  forget_frames(fiber);
  munmap(fiber->stack - GUARD, GUARD + fiber->size);
  guards -= fiber->guarded;
}

void gb_cpu_fiber_prepare(gb_cpu_fiber *fiber, void (*entry)(void)) {
  forget_frames(fiber);
#if defined(WITH_TSAN)
  fiber->sanitizer = __tsan_create_fiber(0);
#endif
  /* Stacks that all began at one offset in their page would fight for the same few cache sets. */
  size_t stagger = (uintptr_t)fiber->stack / GUARD % 53 * 64;
  uintptr_t *frame = (uintptr_t *)(fiber->stack + fiber->size - stagger) - FRAME_WORDS;
  memset(frame, 0, FRAME_WORDS * sizeof *frame);
  frame[RETURN_WORD] = (uintptr_t)entry;
  fiber->resume = frame;
}

#if defined(WITH_ASAN)
static _Thread_local gb_cpu_fiber *departed;

/* This is the only way to learn where the thread's own stack lies. */
static void arrive(void *fake_stack) {
  __sanitizer_finish_switch_fiber(fake_stack, (const void **)&departed->stack, &departed->size);
}
#endif

void gb_cpu_fiber_begin(void) {
#if defined(WITH_ASAN)
  arrive(NULL);
#endif
}

void gb_cpu_fiber_switch(gb_cpu_fiber *from, gb_cpu_fiber *to, bool last) {
  (void)last;
#if defined(WITH_ASAN)
  departed = from;
  __sanitizer_start_switch_fiber(last ? NULL : &from->sanitizer, to->stack, to->size);
#elif defined(WITH_TSAN)
  from->sanitizer = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(to->sanitizer, 0);
#endif
  gb_cpu_swap_stacks(&from->resume, to->resume);
#if defined(WITH_ASAN)
  arrive(from->sanitizer);
#endif
}
