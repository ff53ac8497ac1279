/* A kernel as the device runs it: PTX that the build has translated to a short list of operations.
 *
 * One instruction works on all 32 lanes of a warp. A register is a row of 32 values of 4 or 8
 * bytes in the warp's register file, and is named by its offset there. Narrower values have zeros
 * above them, and a true predicate has every bit set. */
#pragma once

#include "../host/simd.h"

typedef uint32_t gb_cpu_register; /* 0 for none; that place is the interpreter's scratch */
typedef struct gb_cpu_instruction gb_cpu_instruction;
typedef struct gb_cpu_warp gb_cpu_warp;

/* Arithmetic computes every lane of `d` from `a`, `b` and `c`, and goes on to the next instruction
 * unless that is `end`. */
typedef void gb_cpu_arithmetic(char *registers, const gb_cpu_instruction *at,
                               const gb_cpu_instruction *end);

/* An action does anything else, for some lanes. Its operands are a struct of 32-bit words. */
typedef void gb_cpu_action(gb_cpu_warp *warp, const void *operands, uint32_t lanes);

typedef enum gb_cpu_category {
  GB_CPU_ACTION,
  GB_CPU_BITWISE, /* it only moves, masks or selects bits */
  GB_CPU_INTEGER,
  GB_CPU_FLOAT, /* from floats to a float, and so it may make a NaN */
} gb_cpu_category;

/* A table of these ends with one that has no name. */
typedef struct gb_cpu_operation {
  const char *name;
  gb_cpu_category category;
  uint8_t sizes[4];              /* of `d`, `a`, `b` and `c`; 0 if it is not used */
  gb_cpu_arithmetic *compute[2]; /* the second is for a host that gb_cpu_is_wide */
  gb_cpu_action *act[2];
} gb_cpu_operation;

#define GB_CPU_ACTS(name) {#name, GB_CPU_ACTION, {0}, {0}, {name, name}}

struct gb_cpu_instruction {
  union {
    gb_cpu_arithmetic *compute;
    gb_cpu_action *act;
  };
  union {
    struct {
      gb_cpu_register d, a, b, c;
    };
    struct {
      const void *operands;
      gb_cpu_register guard;
      uint32_t negation; /* all ones if the guard must be false */
    };
  };
  /* How many instructions of arithmetic there are from here on; and how many of them write a
   * temporary, in which lanes that are elsewhere keep nothing. */
  uint32_t run, temporary_run;
};

/* What checks and reports need to know of an instruction. In its lists, bit 0 of a register says
 * that it has 8 bytes. Registers that are in neither are followed by the action itself. */
typedef struct gb_cpu_site {
  const gb_cpu_operation *operation;
  const char *kernel, *opcode;
  const char *place; /* "file:line", or "" */
  uint32_t place_number;
  /* Of a branch that leads only to arithmetic, where its ways meet again; else 0. Its `outputs` are
   * what they compute. */
  uint32_t join;
  uint32_t input_count, output_count;
  const gb_cpu_register *inputs;  /* which must be initialized */
  const gb_cpu_register *outputs; /* which then are */
} gb_cpu_site;

enum {
  GB_CPU_COUNTED = 1,  /* it was built with count-accesses */
  GB_CPU_DERIVED = 2,  /* no user wrote it, so it may compute on padding */
  GB_CPU_RELEASES = 4, /* it has a fence, or an access that releases */
  GB_CPU_FOREIGN = 8,  /* it is not from MLIR, so it may copy structs with their padding */
};

/* The words with which the translator describes a kernel. */
typedef struct gb_cpu_description {
  uint32_t flags;
  uint32_t register_bytes, local_bytes;
  uint32_t static_shared; /* with the padding before dynamic shared memory */
  uint32_t max_threads;   /* each of these three is 0 if the kernel does not say */
  uint32_t threads[3], cluster[3];
  uint32_t instruction_count;
  uint32_t entry; /* the instructions from 0 on compute what is the same in every block */
  uint32_t parameter_bytes, parameter_count;
  struct {
    uint32_t offset, bytes;
  } parameters[];
} gb_cpu_description;

typedef struct gb_cpu_kernel {
  const char *name;
  const gb_cpu_description *description;
  const struct gb_cpu_module *module;
  gb_cpu_instruction *code;
  gb_cpu_site *sites;
  /* The most threads of a launch that was over too soon to be worth distributing, since the last
   * that was not. */
  _Atomic uint64_t brief_threads;
} gb_cpu_kernel;

typedef struct gb_cpu_module {
  uint32_t string_count, variable_count, kernel_count;
  const char **strings;
  void **variables; /* their addresses on the device */
  gb_cpu_kernel *kernels;
} gb_cpu_module;
