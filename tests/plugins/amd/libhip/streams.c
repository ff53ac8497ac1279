#include "fake.h"

typedef struct work {
  struct work *next;
  void (*run)(void *);
  _Alignas(16) char data[];
} work;

struct ihipStream_t {
  handle handle;
  work *first, *last;
  long enqueued, done;
};

/* The first `count` pieces of a stream's work. */
typedef struct mark {
  hipStream_t stream;
  long count;
} mark;

struct ihipEvent_t {
  handle handle;
  mark recorded;
  bool timed;
};

static struct ihipStream_t default_streams[8];

/* A graph that is never launched: what is captured goes here. */
static struct ihipStream_t graph, *captured;

static mark end_of(hipStream_t stream) {
  if (stream && stream == captured) return (mark){&graph, graph.enqueued};
  stream = stream ? here(stream, "stream") : &default_streams[current];
  return (mark){stream, stream->enqueued};
}

void enqueue(hipStream_t stream, void (*run)(void *), const void *data, size_t bytes) {
  stream = end_of(stream).stream;
  work *new = malloc(sizeof *new + bytes);
  *new = (work){.run = run};
  memcpy(new->data, data, bytes);
  *(stream->first ? &stream->last->next : &stream->first) = new;
  stream->last = new;
  stream->enqueued++;
}

static void advance(void *to) {
  mark *goal = to;
  REQUIRE(goal->stream != &graph);
  for (hipStream_t stream = goal->stream; stream->done < goal->count; stream->done++) {
    work *next = stream->first;
    stream->first = next->next;
    next->run(next->data);
    free(next);
  }
}

static hipError_t finish(mark goal) {
  REQUIRE(!captured);
  if (goal.stream->done >= goal.count) return hipSuccess;
  expose_device_memory(true);
  advance(&goal);
  expose_device_memory(false);
  return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
  CALL;
  REQUIRE(flags == hipStreamNonBlocking);
  *stream = make("stream", sizeof **stream);
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  CALL;
  REQUIRE(stream);
  finish(end_of(stream));
  stream->handle.alive = false;
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  CALL;
  return finish(end_of(stream));
}

hipError_t hipDeviceSynchronize(void) {
  CALL;
  for (handle *each = handles; each; each = each->next) {
    hipStream_t stream = (hipStream_t)each;
    if (each->alive && !strcmp(each->kind, "stream")) finish((mark){stream, stream->enqueued});
  }
  return finish(end_of(NULL));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  CALL;
  REQUIRE(flags == 0 && alive(event, "event") && event->recorded.stream && !event->timed);
  REQUIRE(!captured || stream != captured);
  enqueue(stream, advance, &event->recorded, sizeof(mark));
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  CALL;
  REQUIRE(flags == hipEventDisableTiming || flags == hipEventDefault);
  *event = make("event", sizeof **event);
  (*event)->timed = flags == hipEventDefault;
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  CALL;
  ((handle *)alive(event, "event"))->alive = false;
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  CALL;
  ((hipEvent_t)here(event, "event"))->recorded = end_of(stream);
  return hipSuccess;
}

/* By this clock, each piece of work takes a millisecond. */
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t end) {
  CALL;
  REQUIRE(alive(start, "event") && alive(end, "event") && start->timed && end->timed);
  mark from = start->recorded, to = end->recorded;
  REQUIRE(from.stream && from.stream == to.stream && to.stream->done >= to.count);
  *milliseconds = (float)(to.count - from.count);
  return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  CALL;
  REQUIRE(alive(event, "event") && event->recorded.stream);
  return finish(event->recorded);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
  CALL;
  *status = end_of(stream).stream == &graph ? hipStreamCaptureStatusActive
                                            : hipStreamCaptureStatusNone;
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  CALL;
  REQUIRE(mode == hipStreamCaptureModeGlobal && !captured);
  captured = here(stream, "stream");
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *made) {
  CALL;
  REQUIRE(stream && stream == captured);
  captured = NULL;
  *made = (hipGraph_t)&graph;
  return hipSuccess;
}
