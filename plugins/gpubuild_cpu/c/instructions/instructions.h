/* The tables of actions. Each struct of operands has its twin in the translator. */
#pragma once

#include "../core/program.h"

extern const gb_cpu_operation gb_cpu_control_actions[], gb_cpu_register_actions[],
    gb_cpu_load_actions[], gb_cpu_atomic_actions[], gb_cpu_barrier_actions[],
    gb_cpu_warp_actions[], gb_cpu_library_actions[], gb_cpu_mbarrier_actions[],
    gb_cpu_async_copy_actions[], gb_cpu_bulk_copy_actions[], gb_cpu_tensor_map_actions[],
    gb_cpu_mma_actions[], gb_cpu_wgmma_actions[], gb_cpu_matrix_move_actions[];
