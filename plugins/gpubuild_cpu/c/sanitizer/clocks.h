/* How threads synchronize. Each does nothing unless races are checked. */
#pragma once

#include "records.h"

void gb_cpu_order_lanes(gb_cpu_warp *warp, uint32_t lanes);

/* A barrier of the warp's block. It is reset once all have departed. */
void gb_cpu_order_arrival(gb_cpu_warp *warp, uint32_t barrier);
void gb_cpu_order_departure(gb_cpu_warp *warp, uint32_t barrier);
void gb_cpu_order_reset(gb_cpu_warp *warp, uint32_t barrier);
void gb_cpu_order_exit(gb_cpu_warp *warp);

void gb_cpu_order_cluster_arrival(gb_cpu_warp *warp, uint32_t parity);
void gb_cpu_order_cluster_departure(gb_cpu_warp *warp, uint32_t parity);

/* An mbarrier, by its shared address. */
void gb_cpu_order_mbarrier_arrival(gb_cpu_warp *warp, uint32_t address);
void gb_cpu_order_mbarrier_phase(gb_cpu_warp *warp, uint32_t address);
void gb_cpu_order_mbarrier_departure(gb_cpu_warp *warp, uint32_t address);

void gb_cpu_order_fence(gb_cpu_warp *warp, bool is_near);
void gb_cpu_order_proxy_fence(gb_cpu_warp *warp);

/* Before a strong write, and after a strong read. A relaxed read acquires too, as it does on a GPU
 * once a branch depends on it; but only what a fence has released. */
void gb_cpu_order_publish(const gb_cpu_access *access);
void gb_cpu_order_observe(const gb_cpu_access *access);

/* The record of the running instruction, which stays the warp's. */
uint32_t gb_cpu_record_of(gb_cpu_warp *warp, uint32_t kind);

/* The record of an asynchronous access, or 0. It is in flight until it is completed, as an access
 * of the warp that waits for it or of the `mbarrier` that it was begun with. */
uint32_t gb_cpu_record_begin(gb_cpu_warp *warp, uint32_t kind, uint32_t mbarrier);
void gb_cpu_record_complete(gb_cpu_warp *warp, uint32_t record, uint32_t mbarrier);

/* The same for the open group of wgmma; the caller drops it. */
uint32_t gb_cpu_record_wgmma(gb_cpu_warp *warp);

/* Drops all that the clocks hold for a cluster. */
void gb_cpu_forget_order(gb_cpu_core *core);
