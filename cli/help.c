#include "cli/options.h"

#define INPUTS                                                                                                         \
    "INPUT is a file, several files, a folder, or - for standard input. Formats and gzip are told\nfrom the "          \
    "content.\n"

#define FLAGS                                                                                                          \
    "Flags:\n"                                                                                                         \
    "  --set KEY=VALUE  change a setting, or a schedule's parameter; can be repeated\n"                                \
    "  --json           print the result as JSON\n"                                                                    \
    "  --all            show every finding and every rank, not just the first few\n"                                   \
    "  --hostfile FILE  name the ranks' machines, from lines of 'HOST slots=N'\n"                                      \
    "  --seed N         draw times such as 2ms..8ms differently (default 0)\n"                                         \
    "  --help, --version\n"

#define STATUS "Exit status: 0 ok, 1 fail or may-fail, 2 bad input or usage, 3 unknown.\n"

static const char OVERVIEW[] =
    "lockstep explains and predicts the hangs and the timing of distributed training.\n\n"
    "Usage:\n"
    "  lockstep check INPUT  does it hang or mix up data: which rank, which line, why, what to do\n"
    "  lockstep run INPUT    step time, hidden and exposed communication, stragglers\n\n" INPUTS "\n" FLAGS "\n"
    "Examples:\n"
    "  lockstep check examples/dumps\n"
    "  lockstep check examples/exchange.sched --set size=1GiB\n"
    "  lockstep run examples/profiles --set cpu_scale@1=1.5\n\n" STATUS;

static const char CHECK[] =
    "Usage: lockstep check INPUT [FLAGS]\n\n"
    "Says whether a job hangs or mixes up data: which rank, which line, why, and what to do.\n"
    "It reads Flight Recorder dumps (pickle or JSON, named with their rank), a schedule, or profiles.\n\n" INPUTS
    "\n" FLAGS "\n"
    "To get dumps, run the job with TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1\n"
    "and TORCH_NCCL_DEBUG_INFO_TEMP_FILE=DUMPS/trace_\n\n"
    "Examples:\n"
    "  lockstep check examples/dumps\n"
    "  lockstep check examples/exchange.sched --set size=1GiB\n"
    "  lockstep check examples/ddp.sched --set world=1024 --json\n\n" STATUS;

static const char RUN[] =
    "Usage: lockstep run INPUT [FLAGS]\n\n"
    "Simulates a job, and gives its step time, how much communication is hidden, and who is waited for.\n"
    "It reads torch.profiler's traces (one for each rank), or a schedule.\n\n" INPUTS "\n" FLAGS "\n"
    "The scales multiply durations: compute_scale for GPU kernels, cpu_scale for the host, comm_scale\n"
    "for transfers. KEY@RANK or KEY@FIRST-LAST applies one to some ranks alone.\n\n"
    "Examples:\n"
    "  lockstep run examples/profiles\n"
    "  lockstep run examples/profiles --set cpu_scale@1=1.5\n"
    "  lockstep run examples/ddp.sched --set compute_scale@3=1.2\n\n" STATUS;

const char *help_text(Command command) {
    if (command == COMMAND_NONE) {
        return OVERVIEW;
    }
    return command == COMMAND_CHECK ? CHECK : RUN;
}
