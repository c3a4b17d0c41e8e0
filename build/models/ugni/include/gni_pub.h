// The part of uGNI's interface that the model implements. Names, values and
// layouts are those of revision 0x5c. What Weft does not use is left out.
#ifndef MODEL_GNI_PUB_H
#define MODEL_GNI_PUB_H

#include <stdint.h>

typedef struct gni_cdm *gni_cdm_handle_t;
typedef struct gni_nic *gni_nic_handle_t;
typedef struct gni_ep *gni_ep_handle_t;
typedef struct gni_cq *gni_cq_handle_t;

typedef enum gni_return {
	GNI_RC_SUCCESS = 0,
	GNI_RC_NOT_DONE = 1,
	GNI_RC_INVALID_PARAM = 2,
	GNI_RC_ERROR_RESOURCE = 3,
	GNI_RC_TIMEOUT = 4,
	GNI_RC_PERMISSION_ERROR = 5,
	GNI_RC_DESCRIPTOR_ERROR = 6,
	GNI_RC_ALIGNMENT_ERROR = 7,
	GNI_RC_INVALID_STATE = 8,
	GNI_RC_NO_MATCH = 9,
	GNI_RC_SIZE_ERROR = 10,
	GNI_RC_TRANSACTION_ERROR = 11,
	GNI_RC_ILLEGAL_OP = 12,
	GNI_RC_ERROR_NOMEM = 13,
} gni_return_t;

extern const char *gni_err_str[];

// Devices and domains.

typedef enum gni_nic_device { GNI_DEVICE_GEMINI = 0, GNI_DEVICE_ARIES = 1 } gni_nic_device_t;

#define GNI_CDM_MODE_FORK_PARTCOPY 0x4
#define GNI_CDM_MODE_ERR_NO_KILL 0x8
#define GNI_CDM_MODE_FAST_DATAGRAM_POLL 0x20
#define GNI_CDM_MODE_FMA_SHARED 0x20000
#define GNI_CDM_MODE_FMA_SMALL_WINDOW 0x200000

typedef enum gni_job_res { GNI_JOB_RES_MDD = 1 } gni_job_res_t;

typedef struct gni_job_res_desc {
	uint64_t used, limit;
} gni_job_res_desc_t;

gni_return_t GNI_GetJobResInfo(uint32_t device, uint8_t ptag, gni_job_res_t resource, gni_job_res_desc_t *answer);
gni_return_t GNI_GetVersion(uint32_t *version);
gni_return_t GNI_GetDeviceType(gni_nic_device_t *type);
gni_return_t GNI_CdmCreate(uint32_t instance, uint8_t ptag, uint32_t cookie, uint32_t modes, gni_cdm_handle_t *cdm);
gni_return_t GNI_CdmAttach(gni_cdm_handle_t cdm, uint32_t device, uint32_t *address, gni_nic_handle_t *nic);
gni_return_t GNI_CdmDestroy(gni_cdm_handle_t cdm);

// Completion queues.

typedef uint64_t gni_cq_entry_t;
typedef uint32_t gni_cq_mode_t;

#define GNI_CQ_NOBLOCK 0
#define GNI_CQ_BLOCKING 1
#define GNI_CQ_EVENT_TYPE_POST 0ULL
#define GNI_CQ_EVENT_TYPE_SMSG 1ULL

gni_return_t GNI_CqCreate(gni_nic_handle_t nic, uint32_t entries, uint32_t delay, gni_cq_mode_t mode,
			  void (*handler)(gni_cq_entry_t *, void *), void *context, gni_cq_handle_t *cq);
gni_return_t GNI_CqDestroy(gni_cq_handle_t cq);
gni_return_t GNI_CqGetEvent(gni_cq_handle_t cq, gni_cq_entry_t *entry);
gni_return_t GNI_CqVectorMonitor(gni_cq_handle_t *cqs, uint32_t count, uint64_t timeout_ms, uint32_t *which);
gni_return_t GNI_CqErrorStr(gni_cq_entry_t entry, void *text, uint32_t size);
gni_return_t GNI_CqErrorRecoverable(gni_cq_entry_t entry, uint32_t *recoverable);
uint64_t gni_cq_get_type(gni_cq_entry_t entry);
uint64_t gni_cq_get_status(gni_cq_entry_t entry);
uint64_t gni_cq_get_msg_id(gni_cq_entry_t entry);
uint64_t gni_cq_get_inst_id(gni_cq_entry_t entry);
uint64_t gni_cq_overrun(gni_cq_entry_t entry);

// Endpoints.

gni_return_t GNI_EpCreate(gni_nic_handle_t nic, gni_cq_handle_t cq, gni_ep_handle_t *ep);
gni_return_t GNI_EpBind(gni_ep_handle_t ep, uint32_t address, uint32_t instance);
gni_return_t GNI_EpSetEventData(gni_ep_handle_t ep, uint32_t local, uint32_t remote);
gni_return_t GNI_EpUnbind(gni_ep_handle_t ep);
gni_return_t GNI_EpDestroy(gni_ep_handle_t ep);

// Datagrams.

#define GNI_DATAGRAM_MAXSIZE 128

typedef enum gni_post_state {
	GNI_POST_PENDING = 0,
	GNI_POST_COMPLETED = 1,
	GNI_POST_ERROR = 2,
	GNI_POST_TIMEOUT = 3,
	GNI_POST_TERMINATED = 4,
	GNI_POST_REMOTE_DATA = 5,
} gni_post_state_t;

gni_return_t GNI_EpPostDataWId(gni_ep_handle_t ep, void *sent, uint16_t length, void *received, uint16_t room,
			       uint64_t id);
gni_return_t GNI_PostDataProbeById(gni_nic_handle_t nic, uint64_t *id);
gni_return_t GNI_PostdataProbeWaitById(gni_nic_handle_t nic, uint32_t timeout_ms, uint64_t *id);
gni_return_t GNI_EpPostDataTestById(gni_ep_handle_t ep, uint64_t id, gni_post_state_t *state, uint32_t *address,
				    uint32_t *instance);
gni_return_t GNI_EpPostDataCancelById(gni_ep_handle_t ep, uint64_t id);

// Memory.

typedef struct gni_mem_handle {
	uint64_t qword1, qword2;
} gni_mem_handle_t;

#define GNI_MEM_READWRITE 0
#define GNI_MEM_READ_ONLY 0x1
#define GNI_MEM_RELAXED_PI_ORDERING 0x100

gni_return_t GNI_MemRegister(gni_nic_handle_t nic, uint64_t address, uint64_t length, gni_cq_handle_t cq,
			     uint32_t flags, uint32_t vmdh_index, gni_mem_handle_t *handle);
gni_return_t GNI_MemDeregister(gni_nic_handle_t nic, gni_mem_handle_t *handle);

// Short messages.

#define GNI_SMSG_ANY_TAG 0xFF
#define GNI_SMSG_MAX_SIZE 65535

typedef enum gni_smsg_type { GNI_SMSG_TYPE_MBOX_AUTO_RETRANSMIT = 2 } gni_smsg_type_t;

typedef struct gni_smsg_attr {
	gni_smsg_type_t msg_type;
	void *msg_buffer;
	uint32_t buff_size;
	gni_mem_handle_t mem_hndl;
	uint32_t mbox_offset;
	uint16_t mbox_maxcredit;
	uint32_t msg_maxsize;
} gni_smsg_attr_t;

gni_return_t GNI_SmsgBufferSizeNeeded(gni_smsg_attr_t *attr, unsigned int *size);
gni_return_t GNI_SmsgInit(gni_ep_handle_t ep, gni_smsg_attr_t *local, gni_smsg_attr_t *remote);
gni_return_t GNI_SmsgSendWTag(gni_ep_handle_t ep, void *header, uint32_t header_length, void *data,
			      uint32_t data_length, uint32_t id, uint8_t tag);
gni_return_t GNI_SmsgGetNextWTag(gni_ep_handle_t ep, void **message, uint8_t *tag);
gni_return_t GNI_SmsgRelease(gni_ep_handle_t ep);

// Puts, gets and atomics.

typedef enum gni_post_type {
	GNI_POST_RDMA_PUT = 1,
	GNI_POST_RDMA_GET = 2,
	GNI_POST_FMA_PUT = 3,
	GNI_POST_FMA_GET = 5,
	GNI_POST_AMO = 6,
} gni_post_type_t;

typedef enum gni_fma_cmd_type {
	GNI_FMA_ATOMIC_FADD = 0x008,
	GNI_FMA_ATOMIC_FAND = 0x009,
	GNI_FMA_ATOMIC_FOR = 0x00A,
	GNI_FMA_ATOMIC_FXOR = 0x00B,
	GNI_FMA_ATOMIC_CSWAP = 0x00D,
	GNI_FMA_ATOMIC2_FSWAP = 0x047,
	GNI_FMA_ATOMIC2_FAND_S = 0x240,
	GNI_FMA_ATOMIC2_FOR_S = 0x242,
	GNI_FMA_ATOMIC2_FXOR_S = 0x244,
	GNI_FMA_ATOMIC2_FSWAP_S = 0x246,
	GNI_FMA_ATOMIC2_FCSWAP_S = 0x24A,
	GNI_FMA_ATOMIC2_FIADD_S = 0x254,
} gni_fma_cmd_type_t;

#define GNI_CQMODE_GLOBAL_EVENT 2
#define GNI_DLVMODE_PERFORMANCE 0

typedef struct gni_post_descriptor {
	void *next_descr, *prev_descr;
	uint64_t post_id, status;
	uint16_t cq_mode_complete;
	gni_post_type_t type;
	uint16_t cq_mode, dlvr_mode;
	uint64_t local_addr;
	gni_mem_handle_t local_mem_hndl;
	uint64_t remote_addr;
	gni_mem_handle_t remote_mem_hndl;
	uint64_t length;
	uint16_t rdma_mode;
	gni_cq_handle_t src_cq_hndl;
	uint64_t sync_flag_value, sync_flag_addr;
	gni_fma_cmd_type_t amo_cmd;
	uint64_t first_operand, second_operand;
	uint64_t cqwrite_value;
	uint32_t ce_cmd, ce_mode;
	uint64_t ce_red_id;
} gni_post_descriptor_t;

gni_return_t GNI_PostFma(gni_ep_handle_t ep, gni_post_descriptor_t *descriptor);
gni_return_t GNI_PostRdma(gni_ep_handle_t ep, gni_post_descriptor_t *descriptor);
gni_return_t GNI_GetCompleted(gni_cq_handle_t cq, gni_cq_entry_t entry, gni_post_descriptor_t **descriptor);

#endif
