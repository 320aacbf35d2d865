#include "validate/link.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "include/lockstep.h"
#include "validate/clock.h"
#include "validate/script.h"

typedef struct {
    uint64_t kind, size;
} FrameHead;

uint64_t link_build(void) {
    const size_t layout[] = {sizeof(Hello),        sizeof(Action), sizeof(ScriptTransfer), sizeof(ScriptCommunicator),
                             sizeof(JournalEntry), PRIM_END,       sizeof(ScriptShape),    sizeof(JournalHead)};
    return hash_bytes(layout, sizeof layout) ^ hash_bytes(LOCKSTEP_VERSION, strlen(LOCKSTEP_VERSION));
}

static struct addrinfo *resolve(const char *host, int port, Error *error) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    struct addrinfo *found = NULL;
    int problem = getaddrinfo(host, phrase("%d", port).text, &hints, &found);
    if (problem) {
        error_set(error, NULL, "cannot find the host '%s': %s", host ? host : "", gai_strerror(problem));
    }
    return problem ? NULL : found;
}

static bool is_loopback(const struct addrinfo *info) {
    if (info->ai_family == AF_INET6) {
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)info->ai_addr)->sin6_addr);
    }
    return ntohl(((const struct sockaddr_in *)info->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool bind_and_listen(int link, const struct sockaddr *address, socklen_t size) {
    setsockopt(link, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(link, address, size) == 0 && listen(link, SOMAXCONN) == 0;
}

static bool connect_to(int link, const struct sockaddr *address, socklen_t size) {
    link_set_patience(link, 5 * SECOND);
    return connect(link, address, size) == 0;
}

// Tries each address. On failure, errno is that of the last.
static int open_first(const struct addrinfo *info, bool (*use)(int, const struct sockaddr *, socklen_t)) {
    for (; info; info = info->ai_next) {
        int link = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (link >= 0 && use(link, info->ai_addr, info->ai_addrlen)) {
            return link;
        }
        int problem = errno;
        if (link >= 0) {
            close(link);
        }
        errno = problem;
    }
    return NONE;
}

int link_listen(Address *address, bool for_others, Error *error) {
    struct addrinfo *info = resolve(address->host, address->port, error);
    bool named = !is_digit(*address->host) && !strchr(address->host, ':');
    if (info && for_others && named && is_loopback(info)) {
        freeaddrinfo(info);
        info = resolve(NULL, address->port, error);
    }
    if (!info) {
        return NONE;
    }
    int listener = open_first(info, bind_and_listen);
    struct sockaddr_in6 bound = {0}; // The port is in the same place in both families.
    if (listener == NONE) {
        error_set(error, NULL, "cannot listen on %s:%d: %s; --rendezvous names another address of rank 0's machine",
                  address->host, address->port, strerror(errno));
    } else if (getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0) {
        address->port = ntohs(bound.sin6_port);
    }
    freeaddrinfo(info);
    return listener;
}

static int without_delay(int link) {
    if (link >= 0) {
        setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(link, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        setsockopt(link, IPPROTO_TCP, TCP_KEEPIDLE, &(int){30}, sizeof(int));
        setsockopt(link, IPPROTO_TCP, TCP_KEEPINTVL, &(int){5}, sizeof(int));
        link_set_patience(link, 30 * SECOND);
    }
    return link;
}

int link_accept(int listener) {
    return without_delay(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

int link_connect(const Address *address, Time patience, Error *error) {
    struct addrinfo *info = resolve(address->host, address->port, error);
    if (!info) {
        return NONE;
    }
    Time until = clock_now() + patience;
    int link = open_first(info, connect_to);
    while (link == NONE && clock_now() < until) {
        sleep_until(clock_now() + 50 * MILLISECOND);
        link = open_first(info, connect_to);
    }
    if (link == NONE) {
        error_set(error, NULL, "cannot reach rank 0 at %s:%d: %s", address->host, address->port, strerror(errno));
    }
    freeaddrinfo(info);
    return without_delay(link);
}

void link_set_patience(int link, Time patience) {
    struct timeval limit = {patience / SECOND, patience % SECOND / MICROSECOND};
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static bool send_all(int link, const char *bytes, size_t size, int flags) {
    while (size) {
        ssize_t sent = send(link, bytes, size, MSG_NOSIGNAL | flags);
        if (sent < 0 && errno != EINTR) {
            return false;
        }
        bytes += MAX(sent, 0);
        size -= MAX(sent, 0);
    }
    return true;
}

static bool receive_all(int link, char *bytes, size_t size) {
    while (size) {
        ssize_t received = recv(link, bytes, size, 0);
        if (received == 0 || (received < 0 && errno != EINTR)) {
            return false;
        }
        bytes += MAX(received, 0);
        size -= MAX(received, 0);
    }
    return true;
}

bool link_send(int link, FrameKind kind, const void *bytes, size_t size) {
    FrameHead head = {kind, size};
    return send_all(link, (const char *)&head, sizeof head, size ? MSG_MORE : 0) && send_all(link, bytes, size, 0);
}

bool link_receive(int link, size_t limit, FrameKind *kind, Text *bytes) {
    FrameHead head;
    if (!receive_all(link, (char *)&head, sizeof head) || head.kind > FRAME_QUIT || head.size > limit) {
        return false;
    }
    vec_reserve(bytes, head.size + 1);
    bytes->count = head.size;
    *kind = (FrameKind)head.kind;
    return receive_all(link, bytes->items, head.size);
}

bool frame_read(const Text *bytes, void *item, size_t size) {
    return bytes->count == size && memcpy(item, bytes->items, size);
}

// One that the caller ignores, as nohup does, stays ignored.
static sigset_t ending_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
            sigaddset(&signals, endings[i]);
        }
    }
    return signals;
}

int signals_capture(void) {
    sigset_t signals = ending_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_take(int descriptor) {
    struct signalfd_siginfo info;
    return read(descriptor, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void signals_release(int descriptor) {
    sigset_t signals = ending_signals();
    while (signals_take(descriptor)) {
    }
    close(descriptor);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
