#include "validate/sweep.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "validate/probe.h"

// A pass is made this long if it can be, and a curve ends where one operation would take longer than the limit.
#define PASS_LENGTH (30 * MILLISECOND)
#define OPERATION_LIMIT (2 * SECOND)
#define SMALLEST_SIZE KIB
#define DOUBLING_FROM (64 * KIB)
enum { FIRST_COUNT = 8, MOST_COUNT = 100 };

typedef VEC(Shape) Shapes;

typedef struct {
    const SizeSweepRequest *request;
    Prober prober;
    int64_t max_bytes;
    FILE *csv;
    SizeSweepResult *result;
} Sweeper;

int sweep_usual_world(const Launch *launch) {
    enum { MOST_ON_CPUS = 4 };
    int wanted = launch->gpus ? launch->gpus : (int)MIN(sysconf(_SC_NPROCESSORS_ONLN), MOST_ON_CPUS);
    return launch->launcher ? launch->size : MAX(wanted, 2);
}

static bool share_host(const Team *team, int a, int b) {
    return strcmp(team->members[a].hello.host, team->members[b].hello.host) == 0;
}

static bool find_node_size(const Team *team, int *node_size, Error *error) {
    *node_size = team->world / team->hosts;
    for (int rank = 0; rank < team->world; rank++) {
        if (team->world % team->hosts || !share_host(team, rank, rank - rank % *node_size)) {
            return fail(error, NULL,
                        "a sweep needs as many ranks on each machine, numbered machine by machine; use "
                        "'srun --ntasks-per-node=N --distribution=block' or 'mpirun --map-by ppr:N:node'");
        }
    }
    return true;
}

// 2, 4, 8, ... and then `most`.
static int next_count(int count, int most) {
    return count == most ? most + 1 : MIN(2 * count, most);
}

static Shapes shapes_of(int nodes, int node_size) {
    Shapes shapes = {0};
    for (int per_node = 2; per_node <= node_size; per_node = next_count(per_node, node_size)) {
        vec_push(&shapes, (Shape){1, per_node});
    }
    for (int count = 2; count <= nodes; count = next_count(count, nodes)) {
        vec_push(&shapes, (Shape){count, 1});
        if (node_size > 1) {
            vec_push(&shapes, (Shape){count, node_size});
        }
    }
    return shapes;
}

// Names come from other machines, and must stay one cell of plain text.
static void put_name(FILE *file, const char *name) {
    for (name += strspn(name, "=+-@"); *name; name++) {
        fputc(*name < ' ' || strchr(",\";", *name) ? '_' : *name, file);
    }
}

static void put_machines(const Sweeper *sweeper, Shape shape) {
    const Team *team = sweeper->prober.team;
    const DeviceInfo *device = &team->members[0].hello.device;
    bool shared = team->ranks_per_gpu > 1;
    fprintf(sweeper->csv, "%s,", shared ? "shared-gpu" : device->backend);
    put_name(sweeper->csv, team->gpus ? device->model : "cpu");
    fprintf(sweeper->csv, ",%d,%d,%d,%s,", sweeper->prober.node_size, shape.nodes, shape_ranks(shape),
            team->gpus ? "" : "tcp");
    put_name(sweeper->csv, device->version);
    for (int node = 0; node < shape.nodes; node++) {
        fputc(node ? ' ' : ',', sweeper->csv);
        put_name(sweeper->csv, team->members[node * sweeper->prober.node_size].hello.host);
    }
}

// The file is begun with the first row, so that a sweep that cannot start leaves an earlier one's alone.
static bool write_row(Sweeper *sweeper, Shape shape, OpKind kind, int64_t bytes, Time time, Error *error) {
    const char *path = sweeper->request->csv;
    const SizeSweepResult *result = sweeper->result;
    if (!sweeper->csv) {
        sweeper->csv = fopen(path, "we");
        if (!sweeper->csv) {
            return fail(error, path, "cannot write it: %s", strerror(errno));
        }
        fputs("system,gpu,gpus_per_node,nodes,ranks,inter,nccl_version,hosts,collective,bytes,time_us,launch_us,"
              "overlap_slowdown\n",
              sweeper->csv);
    }
    put_machines(sweeper, shape);
    fprintf(sweeper->csv, ",%s,%lld,%.3f,%.3f,%s\n", collective_name(kind), (long long)bytes,
            (double)time / MICROSECOND, (double)result->launch / MICROSECOND,
            result->slowdown ? phrase("%.3f", result->slowdown).text : "");
    sweeper->result->points++;
    return fflush(sweeper->csv) == 0 || fail(error, path, "cannot write it: %s", strerror(errno));
}

static bool measure_curve(Sweeper *sweeper, Shape shape, OpKind kind, Error *error) {
    Time expected = 0;
    for (int64_t bytes = SMALLEST_SIZE; bytes <= sweeper->max_bytes && expected <= OPERATION_LIMIT;) {
        int count = expected ? (int)MIN(PASS_LENGTH / expected + 1, MOST_COUNT) : FIRST_COUNT;
        int growth = bytes < DOUBLING_FROM ? 4 : 2;
        Time time = 0;
        progress_show(sweeper->request->progress, "%s %s on %d x %d ranks", collective_name(kind),
                      format_size(bytes).text, shape.nodes, shape.per_node);
        if (!probe_operation(&sweeper->prober, shape, kind, bytes, count, &time, error) ||
            !write_row(sweeper, shape, kind, bytes, time, error)) {
            return false;
        }
        expected = 2 * time + 1;
        bytes *= growth;
    }
    return true;
}

// All-reduce comes first, so that a sweep that is cut short has the most used.
static bool measure_shape(Sweeper *sweeper, Shape shape, Error *error) {
    int wanted = sweeper->request->kinds;
    for (OpKind kind = OP_ALL_REDUCE; kind < OP_KIND_COUNT; kind++) {
        bool applies = costed_as(kind) == kind && (kind != OP_SEND || shape_ranks(shape) == 2);
        if (applies && (!wanted || wanted & 1 << kind) && !measure_curve(sweeper, shape, kind, error)) {
            return false;
        }
    }
    return true;
}

// A sleep is not slowed by anything, and on a shared GPU the ranks take turns.
static bool measure_gpu(Sweeper *sweeper, Shape shape, Error *error) {
    const Team *team = sweeper->prober.team;
    SizeSweepResult *result = sweeper->result;
    result->slowdown = team->gpus ? 0 : 1;
    return probe_launch(&sweeper->prober, &result->launch, error) &&
           (team->ranks_per_gpu != 1 ||
            probe_overlap(&sweeper->prober, shape, MIN(sweeper->max_bytes, 64 * MIB), &result->slowdown, error));
}

bool run_sweep(Team *team, const SizeSweepRequest *request, SizeSweepResult *result, Error *error) {
    int64_t usual_max = team->ranks_per_gpu == 1 ? GIB : 64 * MIB;
    Sweeper sweeper = {.request = request,
                       .prober = {.team = team, .repeats = request->repeats},
                       .max_bytes = request->max_bytes ? request->max_bytes : usual_max,
                       .result = result};
    if (!find_node_size(team, &sweeper.prober.node_size, error)) {
        return false;
    }
    Shapes shapes = shapes_of(team->hosts, sweeper.prober.node_size);
    bool sound = measure_gpu(&sweeper, (Shape){team->hosts, sweeper.prober.node_size}, error);
    vec_each (shape, &shapes) {
        sound = sound && measure_shape(&sweeper, *shape, error);
    }
    progress_clear(request->progress);
    vec_free(&shapes);
    if (sweeper.csv && fclose(sweeper.csv) != 0 && sound) {
        return fail(error, request->csv, "cannot write it: %s", strerror(errno));
    }
    return sound;
}
