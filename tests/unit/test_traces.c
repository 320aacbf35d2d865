#include "tests/unit/unit.h"

#include <string.h>

#include "traces/dumps/fields.h"
#include "traces/load.h"
#include "traces/naming.h"
#include "traces/op_names.h"

// {"line": -2, "name": "x", "frames": [(300, "x")]}, with the second "x" from the memo.
static const unsigned char PICKLE[] =
    "\x80\x02}(X\x04\0\0\0line\x8a\x01\xfeX\x04\0\0\0nameX\x01\0\0\0xq\0X\x06\0\0\0frames](M\x2c\x01h\0\x86"
    "eu.";

static bool unpickle(const void *bytes, size_t size, Arena *arena, Data *data, bool *is_cut, Error *error) {
    return data_from_pickle("test", &(Text){arena_copy(arena, bytes, size), size, size}, NULL, arena, data, is_cut,
                            error);
}

TEST(a_pickle_gives_plain_data) {
    Arena arena = {0};
    Error error;
    Data data;
    Fields fields;
    assert_true(unpickle(PICKLE, sizeof PICKLE - 1, &arena, &data, &(bool){false}, &error));
    fields_read(data, &fields);
    assert_true(data_integer(fields.of[FIELD_LINE]) == -2);
    const Data *pair = fields.of[FIELD_FRAMES].items->items[0].items->items;
    assert_int_equal(pair[0].integer, 300);
    assert_ptr_equal(pair[1].string, fields.of[FIELD_NAME].string);
    arena_free(&arena);
}

TEST(a_pickle_cut_anywhere_is_known_to_be_cut) {
    Arena arena = {0};
    for (size_t size = 0; size < sizeof PICKLE - 1; size++) {
        Error error;
        Data data;
        bool is_cut = false;
        assert_true(unpickle(PICKLE, size, &arena, &data, &is_cut, &error));
        assert_true(is_cut);
        assert_int_equal(data.kind, DATA_DICT);
    }
    arena_free(&arena);
}

TEST(a_pickle_with_any_byte_changed_is_read_or_refused) {
    Arena arena = {0};
    for (size_t i = 0; i < (sizeof PICKLE - 1) * 256; i++) {
        unsigned char changed[sizeof PICKLE];
        Error error;
        Data data;
        memcpy(changed, PICKLE, sizeof PICKLE);
        changed[i / 256] = (unsigned char)i;
        assert_true(unpickle(changed, sizeof changed - 1, &arena, &data, &(bool){false}, &error) ||
                    starts_with(error.message, "at byte"));
        arena_reset(&arena);
    }
    arena_free(&arena);
}

TEST(operations_are_known_by_all_their_names) {
    const struct {
        const char *name;
        OpKind kind;
    } names[] = {{"nccl:_reduce_scatter_base", OP_REDUCE_SCATTER},
                 {"nccl:all_reduce_barrier", OP_BARRIER},
                 {"nccl:all_gather_into_tensor_coalesced", OP_ALL_GATHER},
                 {"nccl:_reduce_oop", OP_REDUCE},
                 {"c10d::alltoall_base_", OP_ALL_TO_ALL},
                 {"ncclDevKernel_Broadcast_RING_LL(args)", OP_BROADCAST},
                 {"ncclKernel_SendRecv_RING_SIMPLE", OP_OTHER},
                 {"nccl:coalesced", OP_OTHER}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(op_name_read(names[i].name).kind, names[i].kind);
    }
    assert_int_equal(op_name_read("nccl:recv 0<-12").peer, 12);
    assert_true(op_name_read("gloo:barrier").on_host);
}

TEST(a_rank_is_found_in_a_path) {
    assert_int_equal(rank_in_path("run7/_dump_12"), 12);
    assert_int_equal(rank_in_path("rank-0.Apr_03_18.1102.json.gz"), 0);
    assert_int_equal(rank_in_path("trace_5.1694128201545.json"), 5);
    assert_int_equal(rank_in_path("out/rank3/dump"), 3);
    assert_true(rank_in_path("run7/dump") == NONE);
}

TEST(ranks_that_did_the_same_share_one_program) {
    Schedule schedule;
    Error error;
    LoadRequest request = {0};
    vec_push(&request.paths, "examples/dumps");
    schedule_init(&schedule);
    assert_true(load_input(&request, &schedule, &error));
    const Program *programs = schedule.programs.items;
    assert_ptr_not_equal(programs[0].statements, programs[1].statements);
    assert_ptr_equal(programs[1].statements, programs[3].statements);
    schedule_free(&schedule);
    vec_free(&request.paths);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pickle_gives_plain_data),
        cmocka_unit_test(a_pickle_cut_anywhere_is_known_to_be_cut),
        cmocka_unit_test(a_pickle_with_any_byte_changed_is_read_or_refused),
        cmocka_unit_test(operations_are_known_by_all_their_names),
        cmocka_unit_test(a_rank_is_found_in_a_path),
        cmocka_unit_test(ranks_that_did_the_same_share_one_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
