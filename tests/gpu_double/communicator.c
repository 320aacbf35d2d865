#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/gpu_double/double.h"
#include "validate/clock.h"

typedef struct {
    int rank;
    SocketUse use;
    Phrase gpu; // With its host.
} Greeting;

static _Thread_local const char *last_error = "";

static void log_event(const char *event) {
    const char *path = getenv("DOUBLE_LOG");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (file) {
        fprintf(file, "%s\n", event);
        fclose(file);
    }
}

ncclResult_t ncclGetVersion(int *version) {
    *version = 22809;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result) {
    return (const char *[]){
        "no error",         "unhandled cuda error", "unhandled system error",
        "invalid argument", "invalid usage",        "remote process exited or there was a network error",
        "in progress"}[result];
}

const char *ncclGetLastError(ncclComm_t comm) {
    (void)comm;
    return last_error;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    snprintf(id->internal, sizeof id->internal, "nccl-double-%d-%lld", getpid(), (long long)clock_now());
    return is_made_to_fail(__func__) ? ncclSystemError : ncclSuccess;
}

static struct sockaddr_un address_of(const ncclUniqueId *id, int rank) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.80s-%d", id->internal, rank);
    return address;
}

static bool call_peer(const ncclUniqueId *id, int rank, const Greeting *greeting, int *link) {
    struct sockaddr_un address = address_of(id, rank);
    *link = socket(AF_UNIX, SOCK_STREAM, 0);
    while (connect(*link, (struct sockaddr *)&address, sizeof address) != 0) {
        sleep_until(clock_now() + MILLISECOND);
    }
    return send(*link, greeting, sizeof *greeting, MSG_NOSIGNAL) == sizeof *greeting;
}

static ncclResult_t meet_peers(ncclComm_t comm, const ncclUniqueId *id, int listener) {
    const char *host = getenv("NCCL_HOSTID");
    Greeting own = {.rank = comm->rank, .gpu = phrase("%.100s:%d", host ? host : "", current_device())};
    for (int i = 0; i < comm->size * SOCKET_USES; i++) {
        own.use = i % SOCKET_USES;
        if (!call_peer(id, i / SOCKET_USES, &own, &comm->peers[i / SOCKET_USES].out[own.use])) {
            return ncclSystemError;
        }
    }
    ncclResult_t result = ncclSuccess;
    for (int i = 0; i < comm->size * SOCKET_USES; i++) {
        Greeting other;
        int link = accept(listener, NULL, NULL);
        if (recv(link, &other, sizeof other, MSG_WAITALL) != sizeof other) {
            return ncclSystemError;
        }
        comm->peers[other.rank].in[other.use] = link;
        if (other.rank != comm->rank && strcmp(other.gpu.text, own.gpu.text) == 0) {
            last_error = "Duplicate GPU detected";
            result = ncclInvalidUsage;
        }
    }
    return result;
}

ncclResult_t ncclCommInitRank(ncclComm_t *made, int size, ncclUniqueId id, int rank) {
    struct sockaddr_un address = address_of(&id, rank);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (is_made_to_fail(__func__) || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        close(listener);
        return ncclSystemError;
    }
    ncclComm_t comm = *made = memory_zeroed(1, sizeof *comm);
    comm->size = size;
    comm->rank = rank;
    comm->peers = memory_zeroed(size, sizeof(Peer));
    ncclResult_t result = meet_peers(comm, &id, listener);
    close(listener);
    log_event("made");
    return result;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    *state = comm->broken ? ncclRemoteError : ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    while (comm->finished < comm->launched) {
        sleep_until(clock_now() + MILLISECOND);
    }
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    ncclCommFinalize(comm);
    for (int i = 0; i < comm->size * SOCKET_USES; i++) {
        close(comm->peers[i / SOCKET_USES].in[i % SOCKET_USES]);
        close(comm->peers[i / SOCKET_USES].out[i % SOCKET_USES]);
    }
    free(comm->peers);
    free(comm);
    log_event("destroyed");
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    comm->aborted = true;
    log_event("aborted");
    return ncclSuccess;
}

static bool is_first_on_socket(const Legs *legs, const Leg *leg) {
    for (const Leg *earlier = legs->items; earlier < leg; earlier++) {
        if (earlier->left && earlier->socket == leg->socket) {
            return false;
        }
    }
    return true;
}

static void move_leg(ncclComm_t comm, Leg *leg) {
    ssize_t moved = leg->sends ? send(leg->socket, leg->at, leg->left, MSG_DONTWAIT | MSG_NOSIGNAL)
                               : recv(leg->socket, leg->at, leg->left, MSG_DONTWAIT);
    if (moved > 0) {
        leg->at += moved;
        leg->left -= moved;
    } else if (moved == 0 || errno != EAGAIN) {
        comm->broken = true;
    }
}

// When a peer has gone, the kernel goes on waiting, and only the asynchronous error tells.
bool move_legs(ncclComm_t comm, Legs *legs) {
    enum { MILLISECONDS = 20 };
    VEC(struct pollfd) awaited = {0};
    for (bool unfinished = true; unfinished && !comm->aborted;) {
        awaited.count = 0;
        unfinished = false;
        vec_each (leg, legs) {
            if (leg->left && !comm->broken && is_first_on_socket(legs, leg)) {
                move_leg(comm, leg);
            }
            if (leg->left && !comm->broken && is_first_on_socket(legs, leg)) {
                vec_push(&awaited, (struct pollfd){.fd = leg->socket, .events = leg->sends ? POLLOUT : POLLIN});
            }
            unfinished |= leg->left > 0;
        }
        poll(awaited.items, awaited.count, unfinished ? MILLISECONDS : 0);
    }
    vec_free(&awaited);
    vec_free(legs);
    return !comm->aborted;
}
