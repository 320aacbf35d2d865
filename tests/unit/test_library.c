#include <string.h>

#include "include/lockstep.h"
#include "tests/unit/unit.h"

static const char SCHEDULE[] = "world 4\nparam odd = 9\nstep { cpu 2ms }\nall_reduce (8 + (rank == odd))\n";

static void a_result_outlives_its_job(void **state) {
    (void)state;
    LockstepJob *job = lockstep_job_new();
    lockstep_job_set_text(job, "job.sched", SCHEDULE);
    LockstepResult *timed = lockstep_run(job);
    lockstep_job_set(job, "odd", "2");
    LockstepResult *checked = lockstep_check(job);
    lockstep_job_free(job);

    assert_int_equal(lockstep_verdict(timed), LOCKSTEP_OK);
    assert_true(lockstep_step_us(timed) == 2000 && lockstep_total_us(timed) > 2000);
    assert_null(lockstep_finding_kind(timed, 0));

    size_t count = 0;
    assert_int_equal(lockstep_verdict(checked), LOCKSTEP_FAIL);
    assert_int_equal(lockstep_finding_count(checked), 1);
    assert_string_equal(lockstep_finding_kind(checked, 0), "size-mismatch");
    assert_string_equal(lockstep_finding_message(checked, 0), lockstep_message(checked));
    assert_int_equal(lockstep_finding_culprits(checked, 0, &count)[0], 2);
    assert_int_equal(count, 1);
    assert_non_null(strstr(lockstep_json(checked), "\"name\":\"pad\""));
    assert_true(lockstep_step_us(checked) < 0);
    lockstep_result_free(timed);
    lockstep_result_free(checked);
}

static void bad_input_has_its_place(void **state) {
    (void)state;
    LockstepJob *job = lockstep_job_new();
    LockstepResult *empty = lockstep_check(job);
    lockstep_job_set_text(job, "job.sched", "world 2\nnonsense");
    LockstepResult *wrong = lockstep_check(job);
    assert_int_equal(lockstep_verdict(empty), LOCKSTEP_BAD_INPUT);
    assert_int_equal(lockstep_verdict(wrong), LOCKSTEP_BAD_INPUT);
    assert_non_null(strstr(lockstep_message(wrong), "job.sched:2:1: "));
    assert_null(lockstep_json(wrong));
    lockstep_result_free(empty);
    lockstep_result_free(wrong);
    lockstep_job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_result_outlives_its_job),
                                       cmocka_unit_test(bad_input_has_its_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
