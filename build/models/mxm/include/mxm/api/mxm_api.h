// The part of MXM 3.6's interface that Weft uses, written for the model. Values
// and layouts are the real library's, except those of the two option structures,
// which MXM itself declares unstable. What the model lacks is left out, so that
// using it does not compile.

#ifndef WEFT_MXM_MODEL_API_H
#define WEFT_MXM_MODEL_API_H

#include <stddef.h>
#include <stdint.h>

#define MXM_VERNO_MAJOR 3
#define MXM_VERNO_MINOR 6
#define MXM_VERSION(major, minor) ((major) << 24 | (minor) << 16)
#define MXM_API MXM_VERSION(3L, 6L)

typedef enum {
	MXM_ERR_FIRST = -1,
	MXM_OK = 0,
	MXM_ERR_NO_MESSAGE = 1,
	MXM_ERR_IO_ERROR = 3,
	MXM_ERR_NO_MEMORY = 4,
	MXM_ERR_INVALID_PARAM = 5,
	MXM_ERR_UNREACHABLE = 6,
	MXM_ERR_MESSAGE_TRUNCATED = 9,
	MXM_ERR_NO_PROGRESS = 10,
	MXM_ERR_BUFFER_TOO_SMALL = 11,
	MXM_ERR_SOME_CONNECTS_FAILED = 13,
	MXM_ERR_NO_DEVICE = 14,
	MXM_ERR_CANCELED = 16,
	MXM_ERR_TIMED_OUT = 20,
} mxm_error_t;

typedef struct mxm_context *mxm_h;
typedef struct mxm_proto_ep *mxm_ep_h;
typedef struct mxm_proto_conn *mxm_conn_h;
typedef struct mxm_proto_mq *mxm_mq_h;
typedef struct mxm_proto_recv_seg *mxm_message_h;

typedef uint16_t mxm_ctxid_t;
typedef uint32_t mxm_tag_t, mxm_imm_t;
typedef unsigned long mxm_vaddr_t;

typedef struct mxm_mem_key {
	char reserved[48];
} mxm_mem_key_t;

// Options.

typedef enum { MXM_ASYNC_MODE_SIGNAL = 0, MXM_ASYNC_MODE_THREAD = 1 } mxm_async_mode_t;

enum { MXM_TL_SELF = 0, MXM_TL_SHM = 1, MXM_TL_RC = 2, MXM_TL_DC = 3, MXM_TL_UD = 4 };

typedef struct mxm_context_opts {
	mxm_async_mode_t async_mode;
	struct {
		int on_demand_map;
	} mem;
	int is_thread_single;
} mxm_context_opts_t;

typedef struct mxm_ep_opts {
	unsigned tl_bitmap;
	struct {
		struct {
			unsigned qp_limit;
		} cib;
	} rc;
} mxm_ep_opts_t;

// Requests.

typedef enum {
	MXM_REQ_NEW = 1,
	MXM_REQ_EXPECTED = 2,
	MXM_REQ_INPROGRESS = 4,
	MXM_REQ_READY = 16,
	MXM_REQ_COMPLETED = 32,
} mxm_req_state_t;

typedef enum { MXM_REQ_DATA_BUFFER = 0 } mxm_req_data_type_t;

typedef enum {
	MXM_REQ_OP_SEND = 0,
	MXM_REQ_OP_SEND_SYNC = 1,
	MXM_REQ_OP_PUT = 2,
	MXM_REQ_OP_PUT_SYNC = 3,
	MXM_REQ_OP_GET = 4,
	MXM_REQ_OP_ATOMIC_FADD = 7,
	MXM_REQ_OP_ATOMIC_SWAP = 8,
	MXM_REQ_OP_ATOMIC_CSWAP = 9,
} mxm_req_opcode_t;

enum { MXM_ATOMIC_OP_ORDER_32BIT = 2, MXM_ATOMIC_OP_ORDER_64BIT = 3 };

#define MXM_REQ_SEND_FLAG_BLOCKING 0x1ull
#define MXM_REQ_SEND_FLAG_FENCE 0x20ull

typedef struct mxm_req_buffer {
	void *ptr;
	size_t length;
	void *memh;
} mxm_req_buffer_t;

typedef struct mxm_req_base {
	mxm_req_state_t state;
	mxm_mq_h mq;
	mxm_conn_h conn;
	mxm_req_data_type_t data_type;
	union {
		mxm_req_buffer_t buffer;
	} data;
	void *context;
	void (*completed_cb)(void *);
	mxm_error_t error;
	char reserved[8];
} mxm_req_base_t;

typedef struct mxm_send_req {
	mxm_req_base_t base;
	mxm_req_opcode_t opcode;
	unsigned flags;
	union {
		struct {
			mxm_tag_t tag;
			mxm_imm_t imm_data;
		} send;
		struct {
			mxm_vaddr_t remote_vaddr;
			mxm_mem_key_t *remote_mkey;
		} mem;
		struct {
			mxm_vaddr_t remote_vaddr;
			mxm_mem_key_t *remote_mkey;
			uint64_t value;
			uint8_t order;
		} atomic;
	} op;
	char reserved[72];
} mxm_send_req_t;

typedef struct mxm_recv_completion {
	mxm_conn_h source;
	mxm_tag_t sender_tag;
	mxm_imm_t sender_imm;
	size_t sender_len, actual_len;
} mxm_recv_completion_t;

typedef struct mxm_recv_req {
	mxm_req_base_t base;
	mxm_tag_t tag, tag_mask;
	mxm_recv_completion_t completion;
	char reserved[48];
} mxm_recv_req_t;

// Functions.

unsigned long mxm_get_version(void);
const char *mxm_get_version_string(void);
const char *mxm_error_string(mxm_error_t);

mxm_error_t mxm_config_read_opts(mxm_context_opts_t **, mxm_ep_opts_t **, const char *, const char *, unsigned);
void mxm_config_free_context_opts(mxm_context_opts_t *);
void mxm_config_free_ep_opts(mxm_ep_opts_t *);

mxm_error_t mxm_init(mxm_context_opts_t *, mxm_h *);
mxm_error_t mxm_progress(mxm_h);
void mxm_cleanup(mxm_h);

mxm_error_t mxm_ep_create(mxm_h, mxm_ep_opts_t *, mxm_ep_h *);
mxm_error_t mxm_ep_get_address(mxm_ep_h, void *, size_t *);
mxm_error_t mxm_ep_connect(mxm_ep_h, void *, mxm_conn_h *);
mxm_error_t mxm_ep_powerdown(mxm_ep_h);
mxm_error_t mxm_ep_disconnect(mxm_conn_h);
void mxm_ep_destroy(mxm_ep_h);

mxm_error_t mxm_mq_create(mxm_h, mxm_ctxid_t, mxm_mq_h *);
void mxm_mq_destroy(mxm_mq_h);

mxm_error_t mxm_req_send(mxm_send_req_t *);
mxm_error_t mxm_req_recv(mxm_recv_req_t *);
mxm_error_t mxm_req_probe(mxm_recv_req_t *);
mxm_error_t mxm_req_mprobe(mxm_recv_req_t *, mxm_message_h *);
mxm_error_t mxm_message_recv(mxm_recv_req_t *, mxm_message_h);
mxm_error_t mxm_req_cancel_send(mxm_send_req_t *);
mxm_error_t mxm_req_cancel_recv(mxm_recv_req_t *);

extern mxm_mem_key_t mxm_empty_mem_key;
mxm_error_t mxm_mem_map(mxm_h, void **, size_t *, unsigned, mxm_mem_key_t *, size_t);
mxm_error_t mxm_mem_get_key(mxm_h, void *, mxm_mem_key_t *);
mxm_error_t mxm_mem_unmap(mxm_h, void *, size_t, unsigned);

#endif
