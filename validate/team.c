// Gathers the workers, and in the end gets rid of them.
#include "validate/team.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "validate/clock.h"

#define START_LIMIT (5 * MINUTE)
enum { MILLISECONDS_BETWEEN_LOOKS = 100 };

// Gives the number of children that are left.
static int reap(Team *team) {
    int left = 0;
    vec_each (child, &team->children) {
        int status = 0;
        pid_t reaped = *child == NONE ? 0 : waitpid(*child, &status, WNOHANG);
        if (reaped) {
            *child = NONE;
            team->unclean |= reaped > 0 && status != 0;
        }
        left += *child != NONE;
    }
    return left;
}

static bool check_greeting(const Team *team, const Hello *hello, Error *error) {
    if (*hello->problem) {
        return fail(error, NULL, "rank %d on %s: %s", hello->rank, hello->host, hello->problem);
    }
    if (strcmp(hello->device.backend, team->launch.backend == HARNESS_NCCL ? "nccl" : "mpi") != 0) {
        return fail(error, NULL,
                    "rank %d on %s chose the %s back end, and rank 0 the other; not all machines have GPUs",
                    hello->rank, hello->host, hello->device.backend);
    }
    if (hello->rank < 0 || hello->rank >= team->world || team->members[hello->rank].link != NONE) {
        return fail(
            error, NULL,
            "a process on %s says that it is rank %d, which is taken or out of range; if two jobs use one port, "
            "give one of them another with --rendezvous",
            hello->host, hello->rank);
    }
    return true;
}

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

// A connection that does not know the job's token is dropped without a word.
static bool admit(Team *team, int link, int *present, Error *error) {
    Hello hello = {0};
    Text frame = {0};
    FrameKind kind = FRAME_QUIT;
    link_set_patience(link, 5 * SECOND);
    if (link_receive(link, 4 * sizeof hello, &kind, &frame) && kind == FRAME_HELLO) {
        memcpy(&hello, frame.items, MIN(frame.count, sizeof hello));
    }
    vec_free(&frame);
    TERMINATE(hello.host);
    TERMINATE(hello.problem);
    bool ours = kind == FRAME_HELLO && hello.token == team->launch.token;
    bool sound =
        !ours || (hello.build == link_build()
                      ? check_greeting(team, &hello, error)
                      : fail(error, NULL, "a worker is from another build of lockstep; run 'make' on every machine"));
    if (!ours || !sound) {
        close(link);
        return sound;
    }
    link_set_patience(link, 30 * SECOND);
    team->members[hello.rank] = (Member){.link = link, .hello = hello};
    ++*present;
    return true;
}

static bool fail_for_absence(const Team *team, const char *reason, Error *error) {
    Ranks absent = {0};
    for (int rank = 0; rank < team->world; rank++) {
        if (team->members[rank].link == NONE) {
            vec_push(&absent, rank);
        }
    }
    error_set(error, NULL, "%s did not report to %s:%d %s", ranks_phrase(&absent).text, team->launch.rendezvous.host,
              team->launch.rendezvous.port, reason);
    vec_free(&absent);
    return false;
}

// A worker connects at once, and greets when its library has started, which can wait for all the others.
static bool gather(Team *team, int listener, Error *error) {
    enum { SIGNALS, LISTENER, FIRST_NEWCOMER };
    VEC(struct pollfd) sources = {0};
    vec_push(&sources, (struct pollfd){.fd = team->signals, .events = POLLIN});
    vec_push(&sources, (struct pollfd){.fd = listener, .events = POLLIN});
    Time until = clock_now() + START_LIMIT;
    bool sound = true;
    for (int present = 0; sound && present < team->world;) {
        bool complete = reap(team) == (int)team->children.count;
        int ready = poll(sources.items, sources.count, MILLISECONDS_BETWEEN_LOOKS);
        team->signal = signals_take(team->signals);
        for (size_t i = sources.count - 1; sound && ready > 0 && i >= FIRST_NEWCOMER; i--) {
            if (sources.items[i].revents) {
                sound = admit(team, sources.items[i].fd, &present, error);
                sources.items[i] = sources.items[--sources.count];
            }
        }
        int link = ready > 0 && sources.items[LISTENER].revents ? link_accept(listener) : NONE;
        if (link != NONE) {
            vec_push(&sources, (struct pollfd){.fd = link, .events = POLLIN});
        }
        if (team->signal) {
            sound = fail_for_absence(team, "before the interruption", error);
        } else if (sound && present < team->world && ((!complete && ready == 0) || clock_now() > until)) {
            sound = fail_for_absence(team, complete ? "within 5 minutes" : "before a process ended", error);
        }
    }
    for (size_t i = FIRST_NEWCOMER; i < sources.count; i++) {
        close(sources.items[i].fd);
    }
    vec_free(&sources);
    return sound;
}

static void take_stock(Team *team) {
    Map hosts = {0};
    Map gpus = {0};
    int *sharers = memory_zeroed(team->world, sizeof(int));
    for (int rank = 0; rank < team->world; rank++) {
        const Hello *hello = &team->members[rank].hello;
        uint64_t host = hash_bytes(hello->host, strlen(hello->host));
        map_number(&hosts, host);
        if (*hello->device.identity) {
            int gpu = map_number(&gpus, host + hash_bytes(hello->device.identity, sizeof hello->device.identity));
            sharers[gpu]++;
            team->ranks_per_gpu = MAX(team->ranks_per_gpu, sharers[gpu]);
        }
    }
    team->hosts = (int)hosts.count;
    team->gpus = (int)gpus.count;
    free(sharers);
    map_free(&hosts);
    map_free(&gpus);
}

// There is a socket for each rank.
static void allow_all_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool team_open(Team *team, const Launch *launch, int world, Error *error) {
    *team = (Team){.launch = *launch,
                   .world = world,
                   .members = memory_zeroed(world, sizeof(Member)),
                   .signals = signals_capture()};
    for (int rank = 0; rank < world; rank++) {
        team->members[rank].link = NONE;
    }
    int listener = link_listen(&team->launch.rendezvous, launch->launcher && launch->spans_hosts, error);
    if (listener == NONE) {
        return false;
    }
    bool sound = launch_workers(&team->launch, world, &team->children, error);
    allow_all_descriptors();
    sound = sound && gather(team, listener, error);
    close(listener);
    team->stopped = !sound;
    if (sound) {
        take_stock(team);
    }
    return sound && team_welcome(team, error);
}

static bool children_end_within(Team *team, Time limit) {
    for (Time until = clock_now() + limit; reap(team);) {
        if (clock_now() > until) {
            return false;
        }
        sleep_until(clock_now() + 5 * MILLISECOND);
    }
    return true;
}

static void signal_children(const Team *team, int signal) {
    vec_each (child, &team->children) {
        if (*child != NONE) {
            kill(*child, signal);
        }
    }
}

// A worker aborts and ends when its link closes, on whatever machine it is. Signals are for those that cannot.
bool team_close(Team *team) {
    if (!team->members) {
        return true;
    }
    bool all_heard = true;
    for (int rank = 0; rank < team->world; rank++) {
        Member *member = &team->members[rank];
        all_heard &= member->answered;
        if (member->link != NONE && !team->stopped) {
            link_send(member->link, FRAME_QUIT, NULL, 0);
        }
        if (member->link != NONE) {
            close(member->link);
        }
        vec_free(&member->journal.entries);
    }
    if (!children_end_within(team, !team->stopped ? MINUTE : all_heard ? 8 * SECOND : SECOND)) {
        signal_children(team, SIGTERM); // mpirun passes this on, and then kills its own.
        if (!children_end_within(team, 4 * SECOND)) {
            signal_children(team, SIGKILL);
            children_end_within(team, 30 * SECOND);
        }
    }
    bool clean = team->stopped || !team->unclean;
    signals_release(team->signals);
    vec_each (meeting, &team->meetings) {
        vec_free(&meeting->ranks);
    }
    vec_free(&team->meetings);
    vec_free(&team->children);
    free(team->members);
    *team = (Team){0};
    return clean;
}
