/* Waking a thread costs far more than a small launch. So whoever waits for a stream does its work
 * if nobody else is at it, and a stream's thread that has had work lately looks for more on a
 * timer instead of being woken. */
#include "stream.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "transfer.h"

enum { POLL_NS = 250 * 1000, POLLS = 20 };

/* Under checks, new work gives that of other streams this long to end, so that a race between them
 * is found in the same way on each run. It orders nothing. */
enum { HEAD_START_NS = 200 * 1000 * 1000 };

/* How far the host may run ahead: in pieces of work, and in bytes that it has already freed. */
enum { MAX_QUEUED = 4096, MAX_RELEASING = 128 << 20 };

typedef struct entry {
  struct entry *next;
  gb_cpu_work work;
  gb_cpu_order order;
  _Alignas(16) char pack[];
} entry;

struct gb_cpu_stream {
  gb_cpu_device *device;
  gb_cpu_stream *next;
  entry *first, *last;
  uint64_t queued, done, last_launch;
  gb_cpu_order order; /* that of the last work in it */
  bool is_slow;       /* its work has outlasted a head start */
  size_t releasing;
  bool open, busy, has_thread, asleep, ending;
  pthread_t thread;
  pthread_cond_t has_work, has_advanced;
  uint64_t awaited; /* the lowest count that someone sleeps until; 0 for none */
  gb_status status;
  uint64_t failed_at;
  gb_error error;
};

/* Memory outlives a device, so work is numbered through the process. */
static _Atomic uint32_t sequences;

static void advance(gb_cpu_stream *stream, uint64_t count);

static void order_after(gb_cpu_order *order, const gb_cpu_order *other) {
  if (!(gb_cpu_checks() & GB_CPU_RACES)) return;
  for (uint32_t stream = 0; stream < GB_CPU_ORDERED_STREAMS; stream++) {
    if (other->after[stream] > order->after[stream]) order->after[stream] = other->after[stream];
    if (stream == other->stream && other->sequence > order->after[stream])
      order->after[stream] = other->sequence;
  }
}

static gb_cpu_event end_of(gb_cpu_stream *stream) {
  return (gb_cpu_event){stream, stream->queued, stream->order};
}

static gb_status failure_before(gb_cpu_event target, gb_error *error) {
  const gb_cpu_stream *stream = target.stream;
  if (!stream->status || stream->failed_at >= target.count) return GB_OK;
  *error = stream->error;
  return stream->status;
}

/* This and all that call it hold the lock, which it gives up while it works. */
static gb_status perform(gb_cpu_stream *stream, const gb_cpu_work *work, const gb_cpu_order *order,
                         gb_error *error) {
  if (work->kind == GB_CPU_AWAIT) {
    advance(work->target.stream, work->target.count);
    return failure_before(work->target, error);
  }
  if (work->kind == GB_CPU_RELEASE) {
    stream->releasing -= work->region->bytes;
  } else if (stream->status) {
    return GB_OK;
  }
  gb_status status = GB_OK;
  pthread_mutex_unlock(&stream->device->lock);
  switch (work->kind) {
  case GB_CPU_LAUNCH:
    status = gb_cpu_run_grid(&stream->device->executor, &work->grid, order, error);
    break;
  case GB_CPU_COPY: status = gb_cpu_copy(&work->transfer, order, error); break;
  case GB_CPU_FILL: status = gb_cpu_fill(&work->transfer, work->word, order, error); break;
  case GB_CPU_CALL: status = work->call.run(work->call.pack, order, error); break;
  default: status = gb_cpu_free(work->region, order, error);
  }
  pthread_mutex_lock(&stream->device->lock);
  return status;
}

static void wake_waiters(gb_cpu_stream *stream) {
  stream->awaited = 0;
  pthread_cond_broadcast(&stream->has_advanced);
}

static void work_until(gb_cpu_stream *stream, uint64_t count) {
  stream->busy = true;
  while (stream->first && stream->done < count) {
    entry *next = stream->first;
    stream->first = next->next;
    gb_error error;
    gb_status status = perform(stream, &next->work, &next->order, &error);
    free(next);
    if (status && !stream->status) {
      stream->status = status;
      stream->error = error;
      stream->failed_at = stream->done;
    }
    if (++stream->done == stream->awaited) wake_waiters(stream);
  }
  stream->busy = false;
  if (stream->awaited) wake_waiters(stream);
}

static void advance(gb_cpu_stream *stream, uint64_t count) {
  while (stream->done < count) {
    if (stream->busy) {
      if (!stream->awaited || count < stream->awaited) stream->awaited = count;
      pthread_cond_wait(&stream->has_advanced, &stream->device->lock);
    } else {
      work_until(stream, count);
      if (stream->first) pthread_cond_signal(&stream->has_work);
    }
  }
}

static bool wait_until(gb_cpu_stream *stream, pthread_cond_t *condition, uint64_t end) {
  struct timespec until = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
  return pthread_cond_timedwait(condition, &stream->device->lock, &until) == 0;
}

static void give_head_start(gb_cpu_stream *other) {
  uint64_t end = gb_cpu_clock() + HEAD_START_NS, count = other->queued;
  if (other->done == count) other->is_slow = false;
  while (other->done < count && !other->is_slow) {
    if (!other->awaited || count < other->awaited) other->awaited = count;
    pthread_cond_signal(&other->has_work);
    other->is_slow = !wait_until(other, &other->has_advanced, end);
  }
}

static void *serve(void *argument) {
  gb_cpu_stream *stream = argument;
  pthread_mutex_lock(&stream->device->lock);
  for (uint64_t seen = 0, polls = 0; !stream->ending;) {
    if (stream->queued != seen) polls = 0;
    seen = stream->queued;
    if (stream->first && !stream->busy) {
      work_until(stream, UINT64_MAX);
    } else if (polls++ < POLLS) {
      wait_until(stream, &stream->has_work, gb_cpu_clock() + POLL_NS);
    } else {
      stream->asleep = true;
      pthread_cond_wait(&stream->has_work, &stream->device->lock);
    }
  }
  pthread_mutex_unlock(&stream->device->lock);
  return NULL;
}

static gb_cpu_stream *create(gb_cpu_device *device) {
  gb_cpu_stream *stream = calloc(1, sizeof *stream);
  if (!stream) return NULL;
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&stream->has_work, &monotonic);
  pthread_cond_init(&stream->has_advanced, &monotonic);
  pthread_condattr_destroy(&monotonic);
  stream->order.stream = device->stream_count < GB_CPU_ORDERED_STREAMS ? device->stream_count++
                                                                       : GB_CPU_ORDERED_STREAMS;
  stream->device = device;
  stream->next = device->streams;
  return device->streams = stream;
}

gb_cpu_stream *gb_cpu_stream_open(gb_cpu_device *device) {
  pthread_mutex_lock(&device->lock);
  gb_cpu_stream *stream = device->streams;
  while (stream && (stream->open || stream->done < stream->queued)) stream = stream->next;
  for (int at = 0; !device->streams && at < GB_CPU_ORDERED_STREAMS; at++)
    device->host.after[at] = sequences;
  if (!stream) stream = create(device);
  if (stream) {
    stream->open = true;
    stream->status = GB_OK;
  }
  pthread_mutex_unlock(&device->lock);
  return stream;
}

void gb_cpu_stream_close(gb_cpu_stream *stream) {
  pthread_mutex_lock(&stream->device->lock);
  stream->open = false;
  pthread_mutex_unlock(&stream->device->lock);
}

void gb_cpu_streams_destroy(gb_cpu_device *device) {
  pthread_mutex_lock(&device->lock);
  for (gb_cpu_stream *stream = device->streams; stream; stream = stream->next) {
    advance(stream, stream->queued);
    stream->ending = true;
    pthread_cond_signal(&stream->has_work);
  }
  pthread_mutex_unlock(&device->lock);
  while (device->streams) {
    gb_cpu_stream *stream = device->streams;
    device->streams = stream->next;
    if (stream->has_thread) pthread_join(stream->thread, NULL);
    pthread_cond_destroy(&stream->has_work);
    pthread_cond_destroy(&stream->has_advanced);
    free(stream);
  }
}

static void place_in_order(gb_cpu_stream *stream, entry *added) {
  if (!(gb_cpu_checks() & GB_CPU_RACES)) return;
  for (gb_cpu_stream *other = stream->device->streams; other; other = other->next)
    if (other != stream) give_head_start(other);
  order_after(&stream->order, &stream->order);
  order_after(&stream->order, &stream->device->host);
  if (added->work.kind == GB_CPU_AWAIT) order_after(&stream->order, &added->work.target.order);
  stream->order.sequence = ++sequences;
  added->order = stream->order;
}

static void append(gb_cpu_stream *stream, entry *added) {
  place_in_order(stream, added);
  *(stream->first ? &stream->last->next : &stream->first) = added;
  stream->last = added;
  stream->queued++;
  if (added->work.kind == GB_CPU_LAUNCH) stream->last_launch = stream->queued;
  if (stream->asleep) pthread_cond_signal(&stream->has_work);
  stream->asleep = false;
  if (added->work.kind == GB_CPU_RELEASE) stream->releasing += added->work.region->bytes;
  if (stream->releasing > MAX_RELEASING) {
    advance(stream, stream->queued);
  } else if (stream->queued - stream->done > MAX_QUEUED) {
    advance(stream, stream->queued - MAX_QUEUED / 2);
  }
}

/* A kernel may run until the host does something, so the host must not wait for it unasked. */
static bool may_wait_for_kernel(const gb_cpu_stream *stream) {
  if (stream->done + 1 >= stream->queued) return false;
  const gb_cpu_stream *each = stream->device->streams;
  while (each && each->done >= each->last_launch) each = each->next;
  return each != NULL;
}

gb_status gb_cpu_enqueue(gb_cpu_stream *stream, const gb_cpu_work *work, size_t pack_size,
                         gb_error *error) {
  entry *added = malloc(sizeof *added + pack_size);
  if (!added) return gb_cpu_no_memory(error);
  added->next = NULL;
  added->work = *work;
  added->order.stream = added->order.sequence = 0;
  const void **pack =
      work->kind == GB_CPU_CALL ? &added->work.call.pack : &added->work.grid.parameters;
  if (pack_size) *pack = memcpy(added->pack, *pack, pack_size);
  pthread_mutex_lock(&stream->device->lock);
  if (!stream->has_thread) stream->has_thread = gb_cpu_start_thread(&stream->thread, serve, stream);
  bool has_thread = stream->has_thread;
  if (has_thread) append(stream, added);
  if (has_thread && (work->is_blocking || (work->is_prompt && !may_wait_for_kernel(stream))))
    advance(stream, stream->queued);
  pthread_mutex_unlock(&stream->device->lock);
  if (has_thread) return GB_OK;
  free(added);
  return gb_error_set(error, GB_OUT_OF_MEMORY, "the cpu device cannot start a thread for a stream");
}

gb_status gb_cpu_finish(gb_cpu_stream *stream, gb_error *error) {
  pthread_mutex_lock(&stream->device->lock);
  gb_cpu_event end = end_of(stream);
  advance(stream, end.count);
  order_after(&stream->device->host, &end.order);
  gb_status status = failure_before(end, error);
  if (status) stream->status = GB_OK;
  pthread_mutex_unlock(&stream->device->lock);
  return status;
}

void gb_cpu_record(gb_cpu_stream *stream, gb_cpu_event *event) {
  pthread_mutex_lock(&stream->device->lock);
  *event = end_of(stream);
  pthread_mutex_unlock(&stream->device->lock);
}

gb_cpu_event gb_cpu_event_snapshot(gb_cpu_device *device, const gb_cpu_event *event) {
  pthread_mutex_lock(&device->lock);
  gb_cpu_event target = *event;
  pthread_mutex_unlock(&device->lock);
  return target;
}

gb_status gb_cpu_await(gb_cpu_event target, gb_error *error) {
  if (!target.stream) return GB_OK;
  pthread_mutex_lock(&target.stream->device->lock);
  advance(target.stream, target.count);
  order_after(&target.stream->device->host, &target.order);
  gb_status status = failure_before(target, error);
  pthread_mutex_unlock(&target.stream->device->lock);
  return status;
}
