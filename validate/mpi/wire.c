#include "validate/mpi/wire.h"

#include <mpi.h>
#include <pthread.h>
#include <string.h>

#include "validate/clock.h"

struct Message {
    pthread_cond_t ended;
    Posting posting;
    int bytes;
    uint64_t stamp;
    bool over, as_expected;
    char *body; // Room for the largest message, so that none is ever truncated.
};

struct Wire {
    pthread_mutex_t mutex; // Held for every call of MPI.
    pthread_cond_t posted;
    pthread_t pump;
    VEC(Message *) all;
    VEC(Message *) spare;
    VEC(Message *) open;
    VEC(MPI_Request) requests; // One for each open message.
    VEC(MPI_Status) statuses;
    IntVec ended;
    Time last_change;
    int64_t finished;
    int problem; // The first of MPI's errors.
    bool closed;
};

static bool succeeds(Wire *wire, int result) {
    wire->problem = wire->problem == MPI_SUCCESS ? result : wire->problem;
    return result == MPI_SUCCESS;
}

static void end_message(Wire *wire, Message *message, const MPI_Status *status) {
    int bytes = 0;
    message->as_expected = message->posting != POST_RECEIVE ||
                           (succeeds(wire, MPI_Get_count(status, MPI_BYTE, &bytes)) && bytes == message->bytes &&
                            memcmp(message->body, &message->stamp, sizeof message->stamp) == 0);
    message->over = true;
    wire->finished++;
    wire->last_change = clock_now();
    pthread_cond_signal(&message->ended);
}

// Gives the number of messages that have ended.
static int test_requests(Wire *wire) {
    int count = 0;
    vec_reserve(&wire->statuses, wire->open.count);
    vec_reserve(&wire->ended, wire->open.count);
    if (!succeeds(wire, MPI_Testsome((int)wire->open.count, wire->requests.items, &count, wire->ended.items,
                                     wire->statuses.items))) {
        return 0;
    }
    for (int i = 0; i < count; i++) {
        end_message(wire, wire->open.items[wire->ended.items[i]], &wire->statuses.items[i]);
    }
    for (size_t i = wire->open.count; count > 0 && i-- > 0;) {
        if (wire->open.items[i]->over) {
            wire->open.items[i] = wire->open.items[--wire->open.count];
            wire->requests.items[i] = wire->requests.items[--wire->requests.count];
        }
    }
    return count;
}

// Short while messages flow, and longer the less happens: a rank that hangs takes almost no processor time.
static Time nap_after(Time idle) {
    return MIN(MAX(idle / 16, 25 * MICROSECOND), 200 * MICROSECOND) + MIN(idle / 500, 5 * MILLISECOND);
}

static void *pump(void *context) {
    enum { TESTS_BETWEEN_NAPS = 2 }; // One moves the data, and the next sees that it has arrived.
    Wire *wire = context;
    pthread_mutex_lock(&wire->mutex);
    while (!wire->closed) {
        for (int i = 0; i < TESTS_BETWEEN_NAPS && wire->open.count && wire->problem == MPI_SUCCESS; i++) {
            test_requests(wire);
        }
        Time now = clock_now();
        struct timespec until = timespec_of(now + (wire->open.count ? nap_after(now - wire->last_change) : SECOND));
        pthread_cond_clockwait(&wire->posted, &wire->mutex, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&wire->mutex);
    return NULL;
}

Wire *wire_open(int *rank, Phrase *library, Error *error) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    int threading = MPI_THREAD_SINGLE;
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", 0); // A yield would give the core away with the mutex held.
    // As in NCCL, data follows data. A handshake for each message would wait in the link's queue.
    setenv("OMPI_MCA_btl_tcp_eager_limit", phrase("%lld", (long long)(MESSAGE_LIMIT + KIB)).text, 0);
    setenv("OMPI_MCA_btl_tcp_max_send_size", phrase("%lld", (long long)(MESSAGE_LIMIT + KIB)).text, 0);
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading) != MPI_SUCCESS ||
        threading < MPI_THREAD_SERIALIZED ||
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN) != MPI_SUCCESS ||
        MPI_Comm_rank(MPI_COMM_WORLD, rank) != MPI_SUCCESS ||
        MPI_Get_library_version(version, &length) != MPI_SUCCESS) {
        error_set(error, NULL, "MPI does not start with support for threads");
        return NULL;
    }
    *library = phrase("%.*s", (int)MIN(strcspn(version, ",\n"), 60), version);
    Wire *wire = memory_zeroed(1, sizeof *wire);
    *wire = (Wire){.mutex = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER, .problem = MPI_SUCCESS};
    if (pthread_create(&wire->pump, NULL, pump, wire) != 0) {
        error_set(error, NULL, "cannot start a thread");
        free(wire);
        return NULL;
    }
    return wire;
}

void wire_close(Wire *wire) {
    pthread_mutex_lock(&wire->mutex);
    wire->closed = true;
    pthread_mutex_unlock(&wire->mutex);
    pthread_cond_signal(&wire->posted);
    pthread_join(wire->pump, NULL);
    for (size_t i = 0; i < wire->open.count; i++) {
        if (wire->open.items[i]->posting == POST_RECEIVE) {
            MPI_Cancel(&wire->requests.items[i]);
        }
        MPI_Request_free(&wire->requests.items[i]);
    }
    MPI_Finalize();
}

void wire_free(Wire *wire) {
    vec_each (message, &wire->all) {
        free((*message)->body);
        free(*message);
    }
    vec_free(&wire->all);
    vec_free(&wire->spare);
    vec_free(&wire->open);
    vec_free(&wire->requests);
    vec_free(&wire->statuses);
    vec_free(&wire->ended);
    free(wire);
}

static Message *take_message(Wire *wire) {
    if (wire->spare.count) {
        return vec_pop(&wire->spare);
    }
    Message *message = memory_zeroed(1, sizeof *message);
    *message = (Message){.ended = PTHREAD_COND_INITIALIZER, .body = memory_zeroed(MESSAGE_LIMIT, 1)};
    vec_push(&wire->all, message);
    return message;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the pump completes the requests.
static int start(Message *message, int rank, int tag, MPI_Request *request) {
    if (message->posting == POST_RECEIVE) {
        return MPI_Irecv(message->body, MESSAGE_LIMIT, MPI_BYTE, rank, tag, MPI_COMM_WORLD, request);
    }
    memcpy(message->body, &message->stamp, sizeof message->stamp);
    return (message->posting == POST_SEND ? MPI_Isend : MPI_Issend)(message->body, message->bytes, MPI_BYTE, rank, tag,
                                                                    MPI_COMM_WORLD, request);
}

// One that cannot be posted never ends, and wire_poll says why.
Message *wire_post(Wire *wire, Posting posting, int rank, int tag, int64_t bytes, uint64_t stamp) {
    MPI_Request request = MPI_REQUEST_NULL;
    pthread_mutex_lock(&wire->mutex);
    Message *message = take_message(wire);
    message->posting = posting;
    message->bytes = (int)MAX(bytes, (int64_t)sizeof stamp);
    message->stamp = stamp;
    message->over = false;
    if (!wire->closed && succeeds(wire, start(message, rank, tag, &request))) {
        vec_push(&wire->open, message);
        vec_push(&wire->requests, request);
    }
    wire->last_change = clock_now();
    pthread_mutex_unlock(&wire->mutex);
    pthread_cond_signal(&wire->posted);
    return message;
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

bool wire_finish(Wire *wire, Message *message) {
    pthread_mutex_lock(&wire->mutex);
    while (!message->over) {
        pthread_cond_wait(&message->ended, &wire->mutex);
    }
    bool as_expected = message->as_expected;
    vec_push(&wire->spare, message);
    pthread_mutex_unlock(&wire->mutex);
    return as_expected;
}

bool wire_poll(Wire *wire, int64_t *messages_finished, Error *error) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    pthread_mutex_lock(&wire->mutex);
    bool sound = wire->problem == MPI_SUCCESS || wire->closed;
    if (!sound) {
        MPI_Error_string(wire->problem, text, &length);
    }
    *messages_finished = wire->finished;
    pthread_mutex_unlock(&wire->mutex);
    return sound || fail(error, NULL, "MPI: %s", text);
}
