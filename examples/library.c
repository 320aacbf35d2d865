// Checks a job, and names the culprits. Build it with
//     cc library.c $(pkg-config --cflags --libs lockstep) -o library
#include <lockstep.h>
#include <stdio.h>

int main(int count, char **arguments) {
    LockstepJob *job = lockstep_job_new();
    for (int i = 1; i < count; i++) {
        lockstep_job_add_path(job, arguments[i]);
    }
    LockstepResult *result = lockstep_check(job);
    puts(lockstep_message(result));

    size_t culprit_count = 0;
    const int *culprits = lockstep_finding_culprits(result, 0, &culprit_count);
    for (size_t i = 0; i < culprit_count; i++) {
        printf("%s by rank %d\n", lockstep_finding_kind(result, 0), culprits[i]);
    }
    int status = lockstep_verdict(result) != LOCKSTEP_OK;
    lockstep_result_free(result);
    lockstep_job_free(job);
    return status;
}
