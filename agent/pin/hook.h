/* The places at which a BPF program can stand. */
#pragma once

/* The order is stored, in the ledger. Add at the end. */
enum hook {
    HOOK_SOCKET, /* First: it needs no policy, and attaching it makes room for one. */
    HOOK_CONNECT4,
    HOOK_CONNECT6,
    HOOK_SENDMSG4,
    HOOK_SENDMSG6,
    HOOK_EGRESS,
    HOOK_INGRESS,
    HOOK_CONNECT_UNIX,
    HOOK_SENDMSG_UNIX,
    HOOK_LSM_FAMILY,
    HOOK_LSM_CONNECT,
    HOOK_LSM_SENDMSG,
    HOOK_TC_LEAVING,
    HOOK_TC_ENTERING,
    HOOK_INJECT,
    HOOK_LSM_STREAM_PEER,
    HOOK_LSM_DGRAM_PEER,
    HOOK_CONFINED,
    HOOK_PEER4,
    HOOK_PEER6,
    HOOK_COUNT,
};
