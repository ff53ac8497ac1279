#include "loader.h"

#include <stdlib.h>

#include "arithmetic/arithmetic.h"
#include "instructions/instructions.h"
#include "transfer.h"

static const gb_cpu_operation *const tables[] = {
    gb_cpu_integer_operations, gb_cpu_float_operations,   gb_cpu_conversion_operations,
    gb_cpu_control_actions,    gb_cpu_register_actions,   gb_cpu_load_actions,
    gb_cpu_atomic_actions,     gb_cpu_barrier_actions,    gb_cpu_warp_actions,
    gb_cpu_library_actions,    gb_cpu_mbarrier_actions,   gb_cpu_async_copy_actions,
    gb_cpu_bulk_copy_actions,  gb_cpu_tensor_map_actions, gb_cpu_mma_actions,
    gb_cpu_wgmma_actions,      gb_cpu_matrix_move_actions,
};

typedef struct reader {
  const uint32_t *at;
  gb_cpu_module *module;
  const gb_cpu_operation **operations; /* by the number of their name */
  gb_error *error;
} reader;

static const uint32_t *take(reader *from, size_t words) { return (from->at += words) - words; }

/* A list of words, or of bytes, follows its length. */
static const uint32_t *take_list(reader *from, uint32_t *count) {
  return take(from, *count = *from->at++);
}

static const void *take_bytes(reader *from, uint32_t *count) {
  return take(from, ((size_t)(*count = *from->at++) + 3) / 4);
}

static const gb_cpu_operation *operation_named(const char *name) {
  for (size_t table = 0; table < sizeof tables / sizeof *tables; table++)
    for (const gb_cpu_operation *operation = tables[table]; operation->name; operation++)
      if (strcmp(operation->name, name) == 0) return operation;
  return NULL;
}

static gb_status read_instruction(reader *from, const char *kernel, gb_cpu_instruction *instruction,
                                  gb_cpu_site *site) {
  const struct {
    uint32_t name, opcode, place, is_temporary, guard, negation, join;
  } *head = (const void *)take(from, sizeof *head / 4);
  const char **strings = from->module->strings;
  const gb_cpu_operation **operation = &from->operations[head->name];
  if (!*operation && !(*operation = operation_named(strings[head->name])))
    return gb_error_set(from->error, GB_DEVICE_ERROR, "the cpu device has no operation %s",
                        strings[head->name]);
  *site = (gb_cpu_site){*operation,           kernel,      strings[head->opcode],
                        strings[head->place], head->place, .join = head->join};
  if ((*operation)->category != GB_CPU_ACTION) {
    const uint32_t *registers = take(from, 4);
    *instruction = (gb_cpu_instruction){.compute = (*operation)->compute[gb_cpu_is_wide()],
                                        .d = registers[0],
                                        .a = registers[1],
                                        .b = registers[2],
                                        .c = registers[3],
                                        .run = 1,
                                        .temporary_run = head->is_temporary};
    return GB_OK;
  }
  uint32_t count;
  *instruction = (gb_cpu_instruction){.act = (*operation)->act[gb_cpu_is_wide()],
                                      .operands = take_list(from, &count),
                                      .guard = head->guard, .negation = head->negation};
  site->inputs = take_list(from, &site->input_count);
  site->outputs = take_list(from, &site->output_count);
  return GB_OK;
}

static gb_status read_kernel(reader *from, gb_cpu_kernel *kernel) {
  enum { LONGEST_CHAIN = 256 }; /* a C compiler need not make its calls jumps */
  uint32_t words;
  kernel->module = from->module;
  kernel->name = from->module->strings[*take(from, 1)];
  kernel->description = (const void *)take_list(from, &words);
  uint32_t count = kernel->description->instruction_count;
  gb_cpu_instruction *code = kernel->code = malloc(count * sizeof *code);
  if (!code || !(kernel->sites = malloc(count * sizeof *kernel->sites)))
    return gb_cpu_no_memory(from->error);
  for (uint32_t at = 0; at < count; at++) {
    gb_status status = read_instruction(from, kernel->name, &code[at], &kernel->sites[at]);
    if (status) return status;
  }
  for (uint32_t at = count - 1; at--;) {
    if (code[at].run) code[at].run += code[at + 1].run % LONGEST_CHAIN;
    if (code[at].temporary_run)
      code[at].temporary_run += code[at + 1].temporary_run % LONGEST_CHAIN;
  }
  return GB_OK;
}

static gb_status read_variables(reader *from) {
  gb_cpu_module *module = from->module;
  const struct {
    uint32_t bytes, is_constant;
  } *variables = (const void *)take(from, 2 * (size_t)module->variable_count);
  gb_status status = GB_OK;
  for (uint32_t at = 0; at < module->variable_count; at++) {
    gb_cpu_origin origin = variables[at].is_constant ? GB_CPU_CONSTANT : GB_CPU_VARIABLE;
    module->variables[at] = gb_cpu_allocate(GB_MEMORY_DEVICE, origin, variables[at].bytes);
    if (!module->variables[at]) return gb_cpu_no_memory(from->error);
  }
  for (uint32_t at = 0; !status && at < module->variable_count; at++) {
    uint32_t given, words;
    const void *start = take_bytes(from, &given);
    char *data = calloc(variables[at].bytes + (size_t)1, 1);
    if (!data) return gb_cpu_no_memory(from->error);
    memcpy(data, start, given);
    /* Each pair is the offset of a pointer, and the variable whose address is added to it. */
    for (const uint32_t *pair = take_list(from, &words); words; words -= 2, pair += 2) {
      uint64_t pointer;
      memcpy(&pointer, data + pair[0], sizeof pointer);
      pointer += (uintptr_t)module->variables[pair[1]];
      memcpy(data + pair[0], &pointer, sizeof pointer);
    }
    gb_transfer whole = {module->variables[at], data, .width = variables[at].bytes, .rows = 1};
    status = gb_cpu_copy(&whole, NULL, from->error);
    free(data);
  }
  return status;
}

static gb_status read_module(reader *from) {
  gb_cpu_module *module = from->module;
  const uint32_t *counts = take(from, 3);
  module->strings = calloc(counts[0], sizeof *module->strings);
  module->variables = calloc(counts[1] + 1, sizeof *module->variables);
  module->kernels = calloc(counts[2] + 1, sizeof *module->kernels);
  from->operations = calloc(counts[0], sizeof *from->operations);
  if (!module->strings || !module->variables || !module->kernels || !from->operations)
    return gb_cpu_no_memory(from->error);
  module->string_count = counts[0], module->variable_count = counts[1],
  module->kernel_count = counts[2];
  for (uint32_t at = 0, length; at < module->string_count; at++)
    module->strings[at] = take_bytes(from, &length);
  gb_status status = read_variables(from);
  for (uint32_t at = 0; !status && at < module->kernel_count; at++)
    status = read_kernel(from, &module->kernels[at]);
  return status;
}

gb_status gb_cpu_load(void *device, const gb_blob *blob, void **module, gb_error *error) {
  reader from = {blob->data, calloc(1, sizeof *from.module), NULL, error};
  if (!from.module) return gb_cpu_no_memory(error);
  gb_status status = read_module(&from);
  free(from.operations);
  if (status) gb_cpu_unload(device, from.module);
  else *module = from.module;
  return status;
}

void gb_cpu_unload(void *device, void *loaded) {
  (void)device;
  gb_cpu_module *module = loaded;
  for (uint32_t at = 0; at < module->variable_count && module->variables[at]; at++) {
    gb_cpu_region *region = gb_cpu_claim(module->variables[at], GB_CPU_VARIABLE);
    gb_cpu_remove(region ? region : gb_cpu_claim(module->variables[at], GB_CPU_CONSTANT));
  }
  for (uint32_t at = 0; at < module->kernel_count; at++) {
    free(module->kernels[at].code);
    free(module->kernels[at].sites);
  }
  free(module->kernels);
  free(module->variables);
  free(module->strings);
  free(module);
}
