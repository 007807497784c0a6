// The kernel's types that ah.bpf.c reads.

#ifndef RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_KERNEL_BPF_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_KERNEL_BPF_H_

#include "agent/sources/bpf/kernel.bpf.h"

struct kobject {
  const char* name;
  struct kobject* parent;
} KERNEL_TYPE;

struct cdev {
  struct kobject kobj;
} KERNEL_TYPE;

struct inode {
  unsigned short i_mode;
  struct cdev* i_cdev;
} KERNEL_TYPE;

struct file {
  struct inode* f_inode;
  void* private_data;
} KERNEL_TYPE;

struct bpf_iter__task_file {
  struct task_struct* task;
  struct file* file;
} KERNEL_TYPE;

struct xarray {
  void* xa_head;
} KERNEL_TYPE;

struct xa_node {
  unsigned char shift;
  void* slots[64];
} KERNEL_TYPE;

struct rdma_restrack_entry {
  struct task_struct* task;
} KERNEL_TYPE;

struct ib_pd {
  struct ib_device* device;
  struct rdma_restrack_entry res;
} KERNEL_TYPE;

struct uverbs_api_object {
  __u32 id;
} KERNEL_TYPE;

struct ib_uobject {
  void* object;
  atomic_t usecnt;
  const struct uverbs_api_object* uapi_object;
} KERNEL_TYPE;

struct ib_ah {
  struct ib_device* device;
  struct ib_pd* pd;
  struct ib_uobject* uobject;
} KERNEL_TYPE;

struct ib_ucontext {
  struct ib_device* device;
} KERNEL_TYPE;

struct ib_uverbs_file {
  struct ib_ucontext* ucontext;
  struct xarray idr;
} KERNEL_TYPE;

struct uverbs_attr_bundle {
  struct ib_uverbs_file* ufile;
} KERNEL_TYPE;

union ib_gid {
  __u8 raw[16];
} KERNEL_TYPE;

struct ib_global_route {
  union ib_gid dgid;
} KERNEL_TYPE;

struct ib_ah_attr {
  __u16 dlid;
} KERNEL_TYPE;

struct rdma_ah_attr {
  struct ib_global_route grh;
  __u8 ah_flags;
  struct ib_ah_attr ib;
} KERNEL_TYPE;

// The drivers' own types begin with the core's.
struct efa_ah {
  __u16 ah;
  __u8 id[16];
} KERNEL_TYPE;

struct efa_com_dev {
  void* dmadev;
} KERNEL_TYPE;

struct efa_dev {
  struct efa_com_dev edev;
} KERNEL_TYPE;

union rxe_gid {
  __u8 raw[16];
} KERNEL_TYPE;

struct rxe_global_route {
  union rxe_gid dgid;
} KERNEL_TYPE;

struct rxe_av {
  struct rxe_global_route grh;
} KERNEL_TYPE;

struct rxe_ah {
  struct rxe_av av;
} KERNEL_TYPE;

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_AH_AH_KERNEL_BPF_H_
