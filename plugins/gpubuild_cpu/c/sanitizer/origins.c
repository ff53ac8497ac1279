#include "origins.h"

#include <stdio.h>

/* As many as a state can name. The last stands for all that come after. */
enum { ORIGINS = 128 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gb_cpu_text origins[ORIGINS];
static uint32_t origin_count = 1;

static uint8_t number_for(const gb_cpu_site *site, const char *source) {
  gb_cpu_text origin;
  snprintf(origin.text, sizeof origin.text, "kernel %.100s read it%.300s from %s", site->kernel,
           gb_cpu_name_place(site).text, source);
  pthread_mutex_lock(&lock);
  uint32_t number = 1;
  while (number < origin_count && strcmp(origins[number].text, origin.text)) number++;
  if (number == origin_count && number < ORIGINS - 1) origins[origin_count++] = origin;
  pthread_mutex_unlock(&lock);
  return (uint8_t)number;
}

uint8_t gb_cpu_origin_here(const gb_cpu_warp *warp, const char *source) {
  static _Thread_local struct {
    const char *place, *source;
    uint32_t launch;
    uint8_t number;
  } last;
  const gb_cpu_site *site = gb_cpu_site_of(warp, warp->at);
  if (last.place != site->place || last.source != source || last.launch != warp->core->grid->id) {
    last.place = site->place, last.source = source, last.launch = warp->core->grid->id;
    last.number = number_for(site, source);
  }
  return (uint8_t)(2 * last.number);
}

gb_cpu_text gb_cpu_name_origin(uint8_t state) {
  gb_cpu_text name;
  const char *origin = origins[state / 2].text;
  snprintf(name.text, sizeof name.text, "uninitialized: %.450s",
           *origin ? origin : "it comes from memory that nothing has written");
  return name;
}

void gb_cpu_suspect(const gb_cpu_warp *warp, uint32_t lane, const char *did, uint8_t state) {
  gb_cpu_launch *launch = warp->core->launch;
  if (launch->has_suspicion || atomic_exchange(&launch->has_suspicion, true)) return;
  char what[sizeof(gb_error)];
  snprintf(what, sizeof what, "%s a value that is %s", did, gb_cpu_name_origin(state).text);
  gb_cpu_describe(&launch->suspicion, warp, lane, what);
  launch->suspected_at = gb_cpu_clock();
}
