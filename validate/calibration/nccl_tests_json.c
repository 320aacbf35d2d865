// The file holds the job's whole environment, so no message quotes from it.
#include <string.h>
#include <yajl/yajl_tree.h>

#include "traces/json.h"
#include "validate/calibration/nccl_tests.h"

static yajl_val member(yajl_val object, const char *name) {
    return object ? yajl_tree_get(object, (const char *[]){name, NULL}, yajl_t_any) : NULL;
}

static size_t length_of(yajl_val array) {
    return YAJL_IS_ARRAY(array) ? array->u.array.len : 0;
}

static yajl_val item(yajl_val array, size_t index) {
    return index < length_of(array) ? array->u.array.values[index] : NULL;
}

static const char *text_of(yajl_val value) {
    return YAJL_IS_STRING(value) ? value->u.string : YAJL_IS_NUMBER(value) ? value->u.number.r : "";
}

// Some numbers are written as strings. NONE if it is absent, or negative or huge.
static double number_of(yajl_val value) {
    char *end = NULL;
    double number = strtod(text_of(value), &end);
    return end != text_of(value) && number >= 0 && number < 1e15 ? number : NONE;
}

static void take_setup(yajl_val root, Arena *arena, TestRun *run) {
    yajl_val config = member(root, "config");
    yajl_val devices = member(config, "devices");
    const char *program = base_name(text_of(item(member(root, "args"), 0)));
    int64_t version = (int64_t)number_of(member(root, "nccl_version"));
    run->program = phrase("%s", strstr(program, "_perf") ? program : "");
    run->gpus_per_thread = (int)MIN(number_of(member(config, "ngpus")), WORLD_LIMIT);
    if (version > 10000) {
        test_run_state(run, KEY_NCCL_VERSION,
                       phrase("%d.%d", (int)(version / 10000 % 100), (int)(version / 100 % 100)).text);
    }
    for (size_t i = 0; i < length_of(devices); i++) {
        const char *host = text_of(member(item(devices, i), "hostname"));
        if (*host && number_of(member(item(devices, i), "group")) <= 0) {
            vec_push(&run->hosts, arena_string(arena, host, strlen(host)));
        }
        test_run_state(run, KEY_GPU, text_of(member(item(devices, i), "device_info")));
    }
    for (size_t i = 0; i < length_of(member(root, "env")); i++) {
        const char *variable = text_of(item(member(root, "env"), i));
        if (starts_with(variable, "NCCL_ALGO=") || starts_with(variable, "NCCL_PROTO=")) {
            test_run_state(run, starts_with(variable, "NCCL_ALGO") ? KEY_NCCL_ALGO : KEY_NCCL_PROTO,
                           strchr(variable, '=') + 1);
        }
    }
}

static bool take_result(yajl_val result, TestRun *run) {
    yajl_val in_place = member(result, "in_place");
    yajl_val figures = YAJL_IS_OBJECT(member(result, "out_of_place")) ? member(result, "out_of_place") : in_place;
    const char *reduce_op = text_of(member(result, "redop"));
    TestRow row = {.line = 1,
                   .bytes = (int64_t)number_of(member(result, "size")),
                   .element_bytes =
                       (int64_t)number_of(member(result, "count")) * test_type_bytes(text_of(member(result, "type"))),
                   .time = number_of(member(figures, "time")) * MICROSECOND,
                   .algbw = number_of(member(figures, "alg_bw")),
                   .busbw = number_of(member(figures, "bus_bw"))};
    run->reduces = *reduce_op && strcmp(reduce_op, "none") != 0;
    run->rooted = number_of(member(result, "root")) >= 0;
    run->checked = number_of(member(figures, "nwrong")) >= 0;
    run->checked_in_place = number_of(member(in_place, "nwrong")) >= 0;
    run->failed |= number_of(member(figures, "nwrong")) > 0 || number_of(member(in_place, "nwrong")) > 0;
    run->host_times |= member(figures, "cpu_time") != NULL;
    if (row.bytes > 0 && row.time >= 1) {
        vec_push(&run->rows, row);
    }
    return row.bytes >= 0 && (row.time >= 0 || run->host_times);
}

bool is_nccl_tests_json(const char *text) {
    return text[strspn(text, " \t\r\n")] == '{' && strstr(text, "\"results\"");
}

bool read_nccl_tests_json(const char *file, const char *text, const Hints *hints, Measurements *measurements,
                          Error *error) {
    if (json_nests_too_deep(text)) {
        return fail(error, file, "it nests more than 256 deep, which is the limit");
    }
    yajl_val root = yajl_tree_parse(text, NULL, 0);
    if (!root) {
        return fail(error, file, "this is not valid JSON; nccl-tests leaves it unfinished if it is interrupted");
    }
    TestRun run = {.site = {.file = file, .line = 1, .column = 1}, .hardware = cluster_blank()};
    yajl_val results = member(root, "results");
    bool sound = true;
    take_setup(root, &measurements->arena, &run);
    for (size_t i = 0; sound && i < length_of(results); i++) {
        sound = take_result(item(results, i), &run) || fail(error, file, "results[%zu] lacks its size or its time", i);
    }
    sound = sound && test_run_add(&run, hints, measurements, error);
    test_run_free(&run);
    yajl_tree_free(root);
    return sound;
}
