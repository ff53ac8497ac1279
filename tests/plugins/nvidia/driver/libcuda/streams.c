/* Streams, events, and one graph at a time, captured from one stream. */
#include "fake.h"

typedef struct step {
  struct step *next;
  work run;
  size_t bytes;
  _Alignas(16) char data[];
} step;

typedef struct queue {
  step *first, *last;
  uint64_t enqueued, started;
} queue;

/* The state of an event. */
typedef struct point {
  queue *queue;
  uint64_t count;
  bool timed;
} point;

static queue default_queues[MAX_DEVICES];

static queue graph;
static CUstream captured;

bool is_captured(CUstream stream) { return stream && stream == captured; }
void require_no_capture(void) { REQUIRE(!captured, "this spoils the capture of a stream"); }

static queue *queue_of(CUstream stream) {
  object *found = stream ? live_here(stream, STREAM) : NULL;
  note(", \"stream\": %d", found ? found->number : 0);
  if (is_captured(stream)) return &graph;
  return found ? found->state : &default_queues[current_device()];
}

static point end_of(queue *queue) { return (point){queue, queue->enqueued, false}; }

static void run_up_to(void *data) {
  point end = *(point *)data;
  REQUIRE(end.queue != &graph, "a captured event is waited for");
  while (end.queue && end.queue->started < end.count) {
    step *next = end.queue->first;
    end.queue->first = next->next;
    end.queue->started++;
    if (next->run) next->run(next->data);
    free(next);
  }
}

static void finish(queue *queue) { run_up_to(&(point){queue, queue->enqueued, false}); }

static void append(queue *queue, work run, const void *data, size_t bytes) {
  step *new = calloc(1, sizeof *new + bytes);
  new->run = run;
  new->bytes = bytes;
  if (bytes) memcpy(new->data, data, bytes);
  *(queue->first ? &queue->last->next : &queue->first) = new;
  queue->last = new;
  queue->enqueued++;
}

void enqueue(CUstream stream, work run, const void *data, size_t bytes) {
  append(queue_of(stream), run, data, bytes);
}

void finish_everything(void) {
  for (int device = 0; device < MAX_DEVICES; device++) finish(&default_queues[device]);
  for (object *at = NULL; (at = next_live(at, STREAM));) finish(at->state);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  CALL(CONTEXT);
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, "the stream would wait for the default one");
  *stream = create(STREAM, current_device(), sizeof(queue));
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  CALL(CONTEXT);
  object *old = live_here(stream, STREAM);
  if (!leaks_excused) finish(old->state);
  old->alive = false;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  CALL(CONTEXT);
  require_no_capture();
  finish(queue_of(stream));
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
  CALL(CONTEXT);
  require_no_capture();
  finish_everything();
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  CALL(CONTEXT);
  REQUIRE(flags == CU_EVENT_WAIT_DEFAULT, "bad flags");
  REQUIRE(!((point *)live(event, EVENT)->state)->timed, "the event is timed, which is slow");
  REQUIRE(!is_captured(stream), "a graph cannot wait for work outside it");
  enqueue(stream, run_up_to, live(event, EVENT)->state, sizeof(point));
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  CALL(CONTEXT);
  REQUIRE(flags == CU_EVENT_DISABLE_TIMING || flags == CU_EVENT_DEFAULT, "bad flags");
  note(", \"timed\": %d", flags == CU_EVENT_DEFAULT);
  *event = create(EVENT, current_device(), sizeof(point));
  ((point *)live(*event, EVENT)->state)->timed = flags == CU_EVENT_DEFAULT;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  CALL(CONTEXT);
  live(event, EVENT)->alive = false;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  CALL(CONTEXT);
  point *at = live_here(event, EVENT)->state, end = end_of(queue_of(stream));
  *at = (point){end.queue, end.count, at->timed};
  return CUDA_SUCCESS;
}

/* The symbol that every driver has. By this clock, each piece of work takes a millisecond. */
#undef cuEventElapsedTime
__attribute__((visibility("default")))
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  CALL(CONTEXT);
  const point *from = live(start, EVENT)->state, *to = live(end, EVENT)->state;
  REQUIRE(from->timed && to->timed, "an event is not timed");
  REQUIRE(from->queue && from->queue == to->queue, "the events are not on one stream");
  REQUIRE(to->queue->started >= to->count, "the stream has not passed the second event");
  *milliseconds = (float)(to->count - from->count);
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  CALL(CONTEXT);
  run_up_to(live(event, EVENT)->state);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  CALL(CONTEXT);
  if (stream) live_here(stream, STREAM);
  *status = is_captured(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  CALL(CONTEXT);
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL && !graph.first, "bad mode, or a second graph");
  captured = (CUstream)live_here(stream, STREAM);
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *made) {
  CALL(CONTEXT);
  REQUIRE(is_captured(stream), "the stream is not being captured");
  captured = NULL;
  *made = (CUgraph)&graph;
  return CUDA_SUCCESS;
}

/* Here a graph serves as its own instance. */
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  CALL(CONTEXT);
  queue *on = queue_of(stream);
  for (step *at = ((queue *)instance)->first; at; at = at->next)
    append(on, at->run, at->data, at->bytes);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph old) {
  CALL(CONTEXT);
  finish_everything();
  drop_graph_memory();
  *(queue *)old = (queue){0};
  return CUDA_SUCCESS;
}
