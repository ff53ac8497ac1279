/* Spreads a launch over the host's processors. The thread that runs it always takes part, so
 * launches on different streams never wait for each other; the crew's threads join in when the
 * launch is long enough to repay waking them. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../core/core.h"

enum {
  MOST_MEMBERS = 264, /* as many blocks of 1,024 threads as an H100 keeps resident */
  BRIEF_NS = 100 * 1000,
  TAKES_PER_PROCESSOR = 512,
};

struct gb_cpu_launch {
  gb_cpu_crew *crew;
  const gb_cpu_grid *grid;
  uint64_t clusters, clusters_per_take, began;
  _Atomic uint64_t taken;
  atomic_bool failed, offered;
  gb_status status;
  gb_error *error;
  gb_counts *by_place;
  /* The crew's lock guards these. */
  uint32_t seats, seated;
  gb_cpu_launch *next;
};

struct gb_cpu_crew {
  pthread_mutex_t lock;
  pthread_cond_t has_seats, has_left;
  gb_cpu_launch *offers;
  gb_cpu_core *spare_cores;
  uint32_t processors, member_count, busy;
  bool closing;
  pthread_t members[MOST_MEMBERS];
};

uint64_t gb_cpu_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool gb_cpu_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(thread, NULL, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

static uint32_t count_processors(void) {
  cpu_set_t allowed;
  bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  long count = known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  return count < 1 ? 1 : count > MOST_MEMBERS ? MOST_MEMBERS : (uint32_t)count;
}

gb_cpu_crew *gb_cpu_crew_create(void) {
  gb_cpu_crew *crew = calloc(1, sizeof *crew);
  if (!crew) return NULL;
  pthread_mutex_init(&crew->lock, NULL);
  pthread_cond_init(&crew->has_seats, NULL);
  pthread_cond_init(&crew->has_left, NULL);
  crew->processors = count_processors();
  return crew;
}

void gb_cpu_crew_destroy(gb_cpu_crew *crew) {
  pthread_mutex_lock(&crew->lock);
  crew->closing = true;
  pthread_cond_broadcast(&crew->has_seats);
  pthread_mutex_unlock(&crew->lock);
  while (crew->member_count) pthread_join(crew->members[--crew->member_count], NULL);
  while (crew->spare_cores) {
    gb_cpu_core *core = crew->spare_cores;
    crew->spare_cores = core->next;
    gb_cpu_core_destroy(core);
  }
  pthread_cond_destroy(&crew->has_left);
  pthread_cond_destroy(&crew->has_seats);
  pthread_mutex_destroy(&crew->lock);
  free(crew);
}

bool gb_cpu_has_failed(const gb_cpu_launch *launch) { return launch->failed; }

void gb_cpu_record_failure(gb_cpu_launch *launch, gb_status status, const char *message) {
  if (atomic_exchange(&launch->failed, true)) return;
  launch->status = gb_error_set(launch->error, status, "%s", message);
}

/* Called with the lock, which it gives up while it runs. */
static void take_part(gb_cpu_crew *crew, gb_cpu_launch *launch) {
  gb_cpu_core *core = crew->spare_cores;
  if (core) crew->spare_cores = core->next;
  pthread_mutex_unlock(&crew->lock);
  if (!core) core = calloc(1, sizeof *core);
  if (core) gb_cpu_core_run(core, launch, launch->grid, launch->by_place);
  pthread_mutex_lock(&crew->lock);
  launch->seats = 0;
  if (core) {
    core->next = crew->spare_cores;
    crew->spare_cores = core;
  } else {
    gb_cpu_record_failure(launch, GB_OUT_OF_MEMORY, "the cpu device is out of host memory");
  }
}

static void *serve(void *argument) {
  gb_cpu_crew *crew = argument;
  pthread_mutex_lock(&crew->lock);
  while (!crew->closing) {
    gb_cpu_launch *launch = crew->offers;
    while (launch && !launch->seats) launch = launch->next;
    if (!launch) {
      pthread_cond_wait(&crew->has_seats, &crew->lock);
      continue;
    }
    launch->seats--;
    launch->seated++;
    crew->busy++;
    take_part(crew, launch);
    crew->busy--;
    if (!--launch->seated) pthread_cond_broadcast(&crew->has_left);
  }
  pthread_mutex_unlock(&crew->lock);
  return NULL;
}

/* Asks for `seats` members, and grows the crew up to `most_members` to have them. */
static void offer(gb_cpu_launch *launch, uint32_t seats, uint32_t most_members) {
  gb_cpu_crew *crew = launch->crew;
  pthread_mutex_lock(&crew->lock);
  if (!atomic_exchange(&launch->offered, true)) {
    launch->next = crew->offers;
    crew->offers = launch;
  }
  if (launch->seats < seats) launch->seats = seats;
  while (crew->member_count < crew->busy + seats && crew->member_count < most_members &&
         gb_cpu_start_thread(&crew->members[crew->member_count], serve, crew)) {
    crew->member_count++;
  }
  while (seats--) pthread_cond_signal(&crew->has_seats);
  pthread_mutex_unlock(&crew->lock);
}

static void spread(gb_cpu_launch *launch) {
  uint32_t others = launch->crew->processors - 1;
  uint32_t seats = launch->clusters - 1 < others ? (uint32_t)launch->clusters - 1 : others;
  if (seats) offer(launch, seats, others);
}

void gb_cpu_add_core(gb_cpu_launch *launch) {
  bool could_be_resident = launch->clusters <= MOST_MEMBERS;
  if (could_be_resident && launch->taken < launch->clusters) offer(launch, 1, MOST_MEMBERS);
}

bool gb_cpu_take_clusters(gb_cpu_launch *launch, gb_cpu_core *core) {
  uint64_t count = launch->clusters_per_take, first = atomic_fetch_add(&launch->taken, count);
  if (first >= launch->clusters || launch->failed) return false;
  core->cluster = first;
  core->clusters_end = launch->clusters - first < count ? launch->clusters : first + count;
  if (first && !launch->offered && gb_cpu_clock() - launch->began > BRIEF_NS) spread(launch);
  return true;
}

static void withdraw(gb_cpu_crew *crew, gb_cpu_launch *launch) {
  gb_cpu_launch **link = &crew->offers;
  while (*link != launch) link = &(*link)->next;
  *link = launch->next;
  while (launch->seated) pthread_cond_wait(&crew->has_left, &crew->lock);
}

gb_status gb_cpu_run_grid(gb_cpu_crew *crew, const gb_cpu_grid *grid, gb_error *error) {
  gb_cpu_launch launch = {.crew = crew, .grid = grid, .clusters = 1, .error = error};
  uint32_t places = grid->function->module->place_count;
  if (places && !(launch.by_place = calloc(places, sizeof(gb_counts))))
    return gb_cpu_no_memory(error);
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) {
    launch.clusters *= grid->blocks[axis] / grid->cluster[axis];
    threads *= (uint64_t)grid->blocks[axis] * grid->threads[axis];
  }
  launch.clusters_per_take = launch.clusters / (crew->processors * TAKES_PER_PROCESSOR) + 1;
  bool was_brief = threads <= grid->function->brief_threads;
  if (!was_brief) spread(&launch);
  launch.began = gb_cpu_clock();
  pthread_mutex_lock(&crew->lock);
  take_part(crew, &launch);
  bool is_brief = gb_cpu_clock() - launch.began <= BRIEF_NS;
  if (launch.offered) withdraw(crew, &launch);
  pthread_mutex_unlock(&crew->lock);
  if (is_brief != was_brief) grid->function->brief_threads = is_brief ? threads : 0;
  if (places && !launch.status) launch.status = gb_cpu_report_counts(grid, launch.by_place, error);
  free(launch.by_place);
  return launch.status;
}
