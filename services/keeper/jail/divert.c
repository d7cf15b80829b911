/*
 * Every address in a VM's namespace is local. A BPF sk_lookup program directs every port to one of
 * two sockets, which can still see each packet's original destination. Established connections,
 * such as those to the agent, are matched before the program runs.
 */
#include "services/keeper/jail/divert.h"

#include <linux/bpf.h>
#include <netinet/in.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#include "services/keeper/jail/network.h"

#define BACKLOG 1024
#define CANNOT_LOAD "load a BPF sk_lookup program, which needs Linux 5.9 or later"

#define LOAD_WORD(to, from, offset) {BPF_LDX | BPF_MEM | BPF_W, to, from, offset}
#define STORE_WORD(to, offset, from) {BPF_STX | BPF_MEM | BPF_W, to, from, offset}
#define LOAD_MAP(to, fd) {BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, .imm = (fd)}, {0}
#define COPY(to, from) {BPF_ALU64 | BPF_MOV | BPF_X, to, from}
#define SET(to, value) {BPF_ALU64 | BPF_MOV, to, .imm = (value)}
#define ADD(to, value) {BPF_ALU64 | BPF_ADD, to, .imm = (value)}
#define SKIP_IF_ZERO(tested, count) {BPF_JMP | BPF_JEQ, tested, .off = (count)}
#define CALL(helper) {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper}
#define EXIT {BPF_JMP | BPF_EXIT}

/* Calls bpf(2). The kernel requires all unused bytes of the attributes to be zero, padding too. */
#define BPF(command, ...) \
    ({ \
        union bpf_attr attr; \
        memset(&attr, 0, sizeof(attr)); \
        __VA_ARGS__; \
        (int)syscall(SYS_bpf, command, &attr, sizeof(attr)); \
    })

static int load_program(int sockets_by_protocol, int *program_fd, struct error *err)
{
    const struct bpf_insn program[] = {
        /* socket = sockets_by_protocol[lookup->protocol]; */
        COPY(BPF_REG_6, BPF_REG_1),
        LOAD_WORD(BPF_REG_2, BPF_REG_6, offsetof(struct bpf_sk_lookup, protocol)),
        STORE_WORD(BPF_REG_10, -4, BPF_REG_2),
        LOAD_MAP(BPF_REG_1, sockets_by_protocol),
        COPY(BPF_REG_2, BPF_REG_10),
        ADD(BPF_REG_2, -4),
        CALL(map_lookup_elem),
        /* if (socket) { sk_assign(lookup, socket, 0); sk_release(socket); } */
        SKIP_IF_ZERO(BPF_REG_0, 7),
        COPY(BPF_REG_7, BPF_REG_0),
        COPY(BPF_REG_1, BPF_REG_6),
        COPY(BPF_REG_2, BPF_REG_7),
        SET(BPF_REG_3, 0),
        CALL(sk_assign),
        COPY(BPF_REG_1, BPF_REG_7),
        CALL(sk_release),
        /* return SK_PASS; */
        SET(BPF_REG_0, SK_PASS),
        EXIT,
    };

    *program_fd =
        BPF(BPF_PROG_LOAD, attr.prog_type = BPF_PROG_TYPE_SK_LOOKUP, attr.insn_cnt = COUNT(program),
            attr.insns = (uintptr_t)program, attr.license = (uintptr_t)"Apache-2.0",
            attr.expected_attach_type = BPF_SK_LOOKUP);
    return *program_fd < 0 ? fail_errno(err, CANNOT_LOAD) : 0;
}

static int add_socket(struct passed_fds *fds, int namespace, uint32_t protocol,
                      int sockets_by_protocol, struct error *err)
{
    struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int type = protocol == IPPROTO_TCP ? SOCK_STREAM : SOCK_DGRAM;
    int fd;

    TRY(network_socket(namespace, type, 0, &fd, err));
    passed_fds_add(fds, fd);

    if (bind(fd, (struct sockaddr *)&loopback, sizeof(loopback)) < 0 ||
        (protocol == IPPROTO_TCP && listen(fd, BACKLOG) < 0) ||
        BPF(BPF_MAP_UPDATE_ELEM, attr.map_fd = sockets_by_protocol, attr.key = (uintptr_t)&protocol,
            attr.value = (uintptr_t)&fd) < 0)
        return fail_errno(err, "listen in the VM's network");
    return 0;
}

int divert_guest_traffic(int namespace, struct passed_fds *fds, struct error *err)
{
    AUTO_CLOSE int sockets =
        BPF(BPF_MAP_CREATE, attr.map_type = BPF_MAP_TYPE_SOCKMAP, attr.key_size = sizeof(uint32_t),
            attr.value_size = sizeof(int), attr.max_entries = IPPROTO_UDP + 1);
    AUTO_CLOSE int program = -1;
    int raw;

    if (sockets < 0)
        return fail_errno(err, CANNOT_LOAD);
    TRY(load_program(sockets, &program, err));
    TRY(add_socket(fds, namespace, IPPROTO_TCP, sockets, err));
    TRY(add_socket(fds, namespace, IPPROTO_UDP, sockets, err));
    TRY(network_socket(namespace, SOCK_RAW, IPPROTO_RAW, &raw, err));
    passed_fds_add(fds, raw);

    int link =
        BPF(BPF_LINK_CREATE, attr.link_create.prog_fd = program,
            attr.link_create.target_fd = namespace, attr.link_create.attach_type = BPF_SK_LOOKUP);
    if (link < 0)
        return fail_errno(err, "attach a BPF program to the VM's network");
    passed_fds_add(fds, link);
    return 0;
}
