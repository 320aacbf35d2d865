// A rank is a process, and each of its lanes a thread. Process 1 holds what is about the whole job.
#include "cli/pictures/drawings.h"
#include "cli/pictures/lanes.h"

// Some 150 MB, which a browser still opens.
enum { MOST_SPANS = 500 * 1000 };

// Threads are numbered through all processes, as Perfetto expects, and 0 is the kernel's.
enum { JOB_PROCESS = 1, FIRST_RANK_PROCESS = 2 };

typedef struct {
    int process, thread;
} PerfettoTrack;

// One rank's side of a meeting, as it was drawn.
typedef struct {
    Bar bar;
    PerfettoTrack track;
} DrawnSide;

typedef struct {
    yajl_gen json;
    const Scene *scene;
    Window window;
    int threads;
    VEC(DrawnSide) sides;
} PerfettoTrace;

static void open_event(yajl_gen json, const char *phase, const char *name, PerfettoTrack track) {
    yajl_gen_map_open(json);
    put_string(key(json, "ph"), phase);
    put_string(key(json, "name"), name);
    yajl_gen_integer(key(json, "pid"), track.process);
    yajl_gen_integer(key(json, "tid"), track.thread);
}

// `subject` is "process" or "thread".
static void name_track(yajl_gen json, const char *subject, PerfettoTrack track, const char *name) {
    open_event(json, "M", phrase("%s_name", subject).text, track);
    yajl_gen_map_open(key(json, "args"));
    put_string(key(json, "name"), name);
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
    open_event(json, "M", phrase("%s_sort_index", subject).text, track);
    yajl_gen_map_open(key(json, "args"));
    yajl_gen_integer(key(json, "sort_index"), track.thread ? track.thread : track.process);
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
}

static PerfettoTrack add_thread(PerfettoTrace *trace, int process, const char *name) {
    PerfettoTrack track = {process, ++trace->threads};
    name_track(trace->json, "thread", track, name);
    return track;
}

static void put_details(const PerfettoTrace *trace, const Span *span) {
    yajl_gen json = trace->json;
    const Site *site = span->operation.site;
    yajl_gen_map_open(key(json, "args"));
    yajl_gen_integer(key(json, "rank"), span->rank);
    if (site) {
        put_string(key(json, "file"), site->file);
        yajl_gen_integer(key(json, "line"), site->line);
    }
    if (is_communication(span)) {
        put_string(key(json, "group"), trace->scene->schedule->groups.items[span->group].name);
        yajl_gen_integer(key(json, "number"), span->number);
        put_time(key(json, "issued_us"), span->issued);
    }
    if (span->awaited != NONE) {
        yajl_gen_integer(key(json, "waits_for_rank"), span->awaited);
    }
    if (span->critical) {
        yajl_gen_bool(key(json, "critical"), true);
    }
    if (span->end == NONE) {
        yajl_gen_bool(key(json, "unfinished"), true);
    }
    yajl_gen_map_close(json);
}

static void put_slice(const PerfettoTrace *trace, PerfettoTrack track, const char *category, const char *name,
                      Bar bar) {
    open_event(trace->json, "X", name, track);
    put_string(key(trace->json, "cat"), category);
    put_time(key(trace->json, "ts"), bar.from);
    put_time(key(trace->json, "dur"), bar.to - bar.from);
    put_details(trace, bar.span);
    yajl_gen_map_close(trace->json);
}

static void put_bar(PerfettoTrace *trace, PerfettoTrack track, Bar bar) {
    const Span *span = bar.span;
    Phrase name = span_name(trace->scene, span);
    if (span->end == NONE && span->kind != SPAN_STEP && trace->scene->stuck) {
        put_slice(trace, track, "stuck", phrase("stuck: %s", name.text).text, bar);
    } else {
        // All waiting has one name, since Perfetto colours by name.
        if (bar.released > bar.from) {
            put_slice(trace, track, "waiting", "waiting", (Bar){span, bar.from, bar.from, bar.released});
        }
        put_slice(trace, track, span_kind_name(trace->scene, span), name.text,
                  (Bar){span, bar.released, bar.released, bar.to});
    }
    if (span->kind == SPAN_OPERATION && bar.to > bar.from) {
        vec_push(&trace->sides, (DrawnSide){bar, track});
    }
}

static void put_instant(yajl_gen json, PerfettoTrack track, const char *scope, const char *name, Time time) {
    open_event(json, "i", name, track);
    put_string(key(json, "cat"), "stuck");
    put_string(key(json, "s"), scope);
    put_time(key(json, "ts"), time);
}

static void put_queued(PerfettoTrace *trace, int rank) {
    enum { MOST_SHOWN = 16 };
    Spans spans = spans_of(trace->scene, rank);
    PerfettoTrack track = {0};
    int shown = 0;
    vec_each (span, &spans) {
        if (span->start == NONE && span->kind == SPAN_OPERATION && shown < MOST_SHOWN) {
            track = shown++ ? track : add_thread(trace, FIRST_RANK_PROCESS + rank, "queued");
            put_instant(trace->json, track, "t", span_name(trace->scene, span).text, span->issued);
            put_details(trace, span);
            yajl_gen_map_close(trace->json);
        }
    }
}

static void put_role(PerfettoTrace *trace, const RankClass *role) {
    int rank = role->ranks.items[0];
    int process = FIRST_RANK_PROCESS + rank;
    const char *host = trace->scene->schedule->hosts ? trace->scene->schedule->hosts[rank] : NULL;
    Phrase alike = role->ranks.count > 1 ? phrase(" and %zu alike", role->ranks.count - 1) : (Phrase){""};
    Phrase mark = role->mark ? phrase(" (%s)", role->mark) : (Phrase){""};
    name_track(trace->json, "process", (PerfettoTrack){process, 0},
               phrase("rank %d%s%s%s%s", rank, alike.text, mark.text, host ? " on " : "", host ? host : "").text);
    PictureLanes lanes = lanes_of(trace->scene, rank, trace->window);
    vec_each (lane, &lanes) {
        PerfettoTrack track = add_thread(trace, process, lane_name(trace->scene, lane).text);
        vec_each (bar, &lane->bars) {
            put_bar(trace, track, *bar);
        }
    }
    lanes_free(&lanes);
    if (trace->scene->stuck) {
        put_queued(trace, rank);
    }
}

// An arrow's end binds to the slice around its time: the transfer, or what is stuck.
static void put_arrow_end(yajl_gen json, const char *phase, size_t id, const DrawnSide *side, Time time) {
    open_event(json, phase, "match", side->track);
    put_string(key(json, "cat"), "match");
    yajl_gen_integer(key(json, "id"), (long long)id);
    put_string(key(json, "bp"), "e");
    put_time(key(json, "ts"), time);
    yajl_gen_map_close(json);
}

static Time transfer_start(const DrawnSide *side) {
    return side->bar.span->end == NONE ? side->bar.from : side->bar.released;
}

// Arrows cannot go back in time, so they leave the side that transfers first. Among equals that is the sender, or else
// the last to come.
static int compare_sides(const void *left, const void *right) {
    const Span *a = ((const DrawnSide *)left)->bar.span;
    const Span *b = ((const DrawnSide *)right)->bar.span;
    Time a_start = transfer_start(left);
    Time b_start = transfer_start(right);
    return a->meeting != b->meeting                 ? ORDER(a->meeting, b->meeting)
           : a_start != b_start                     ? ORDER(a_start, b_start)
           : a->operation.kind != b->operation.kind ? ORDER(a->operation.kind, b->operation.kind)
           : a->start != b->start                   ? ORDER(b->start, a->start)
                                                    : ORDER(a->rank, b->rank);
}

static void put_arrows(PerfettoTrace *trace) {
    vec_sort(&trace->sides, compare_sides);
    const DrawnSide *first = trace->sides.items;
    vec_each (side, &trace->sides) {
        first = side->bar.span->meeting == first->bar.span->meeting ? first : side;
        if (side != first) {
            size_t id = (size_t)(side - trace->sides.items);
            // The middles of the slices leave no doubt about which are meant.
            Time from = transfer_start(first) + MIN((first->bar.to - transfer_start(first)) / 2, 1);
            Time to = transfer_start(side) + (side->bar.to - transfer_start(side)) / 2;
            put_arrow_end(trace->json, "s", id, first, from);
            put_arrow_end(trace->json, "f", id, side, MAX(from, to));
        }
    }
}

static void put_job(PerfettoTrace *trace) {
    const Scene *scene = trace->scene;
    name_track(trace->json, "process", (PerfettoTrack){JOB_PROCESS, 0}, "job");
    PerfettoTrack track =
        add_thread(trace, JOB_PROCESS, scene->simulated->timing.finished ? "critical path" : "verdict");
    Bars path = critical_path(scene);
    vec_each (bar, &path) {
        if (window_shows(scene, trace->window, bar->span)) {
            put_slice(trace, track, "critical", span_name(scene, bar->span).text, *bar);
        }
    }
    vec_free(&path);
    if (!scene->simulated->timing.finished) {
        put_instant(trace->json, track, "t", report_headline(scene->result->report), scene->last_change);
        yajl_gen_map_close(trace->json);
    }
}

void print_trace_events(FILE *file, const Scene *scene) {
    ShownRanks cast = cast_for(scene, (ShownRanksLimits){.apart = SIZE_MAX, .roles = SIZE_MAX, .spans = MOST_SPANS});
    PerfettoTrace trace = {.json = json_begin(file), .scene = scene, .window = window_for(scene, &cast, MOST_SPANS)};
    // Perfetto takes the thread that has its process's number for the main one.
    trace.threads = FIRST_RANK_PROCESS + scene->schedule->world;
    yajl_gen_array_open(key(trace.json, "traceEvents"));
    put_job(&trace);
    vec_each (role, &cast.roles) {
        put_role(&trace, role);
    }
    put_arrows(&trace);
    yajl_gen_array_close(trace.json);

    Text caption = {0};
    text_add(&caption, "%s", scene_caption(scene));
    describe_omissions(&cast, trace.window, &caption);
    put_string(key(trace.json, "displayTimeUnit"), "ms");
    yajl_gen_map_open(key(trace.json, "otherData"));
    put_string(key(trace.json, "verdict"), verdict_name(scene->result->report->verdict));
    put_string(key(trace.json, "headline"), report_headline(scene->result->report));
    put_string(key(trace.json, "caption"), caption.items);
    yajl_gen_map_close(trace.json);
    json_end(trace.json, file);
    vec_free(&caption);
    vec_free(&trace.sides);
    cast_free(&cast);
}
