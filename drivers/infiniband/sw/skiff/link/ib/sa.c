// SPDX-License-Identifier: GPL-2.0
/*
 * Each InfiniBand port's copy of the subnet administrator's ClassPortInfo.
 *
 * Delayed work sends a query and returns; the MAD layer's handlers take the
 * answer or the time-out. So nothing ever waits for the administrator, and a
 * reader only copies under a spinlock.
 *
 * One query at most is current. An event disowns it, after which neither its
 * answer nor its failure counts for anything.
 *
 * This is an ib_client because it needs a MAD agent, which can exist only
 * between ib_mad's own add and remove.
 */
#include <linux/module.h>
#include <linux/xarray.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_sysfs.h>

#include "base/limits.h"
#include "link/ib/sa.h"

#define SA_QUERY_TIMEOUT_MS	3000
#define SA_RETRIES		3
#define SA_RETRY_DELAY		HZ
/* A subnet manager causes several events in a row, and one query does for all. */
#define SA_SETTLE_DELAY		(HZ / 4)

struct sa_cache {
	struct ib_device *ibdev;
	struct ib_mad_agent *agent;
	struct ib_event_handler events;
	struct delayed_work work;
	struct rcu_head rcu;

	spinlock_t lock;	/* covers all that follows */
	u32 queries;		/* how many were begun; each is known by its number */
	u32 current_query;	/* or zero */
	unsigned int retries_left;
	bool wanted;		/* the work is to send a query */
	bool valid;
	u64 filled_at;
	struct skiff_sa_info info;
};

/* By device index, for readers that cannot hold off the client's removal. */
static DEFINE_XARRAY(sa_caches);

static void sa_schedule(struct sa_cache *cache, unsigned long delay)
{
	lockdep_assert_held(&cache->lock);
	cache->current_query = 0;
	cache->wanted = true;
	mod_delayed_work(system_power_efficient_wq, &cache->work, delay);
}

static void sa_query_failed(struct sa_cache *cache, u32 query)
{
	guard(spinlock_irqsave)(&cache->lock);
	if (query != cache->current_query)
		return;
	cache->current_query = 0;
	if (cache->retries_left) {
		cache->retries_left--;
		sa_schedule(cache, SA_RETRY_DELAY);
	}
}

static u32 sa_query_number(const struct ib_mad_send_buf *buf)
{
	const struct ib_mad_hdr *hdr = buf->mad;

	return lower_32_bits(be64_to_cpu(hdr->tid));
}

static void sa_answered(struct ib_mad_agent *agent, struct ib_mad_send_buf *buf,
			struct ib_mad_recv_wc *wc)
{
	struct ib_sa_mad *mad = (struct ib_sa_mad *)wc->recv_buf.mad;
	struct ib_class_port_info *answer = (struct ib_class_port_info *)mad->data;
	struct sa_cache *cache = agent->context;

	scoped_guard(spinlock_irqsave, &cache->lock) {
		if (!buf || sa_query_number(buf) != cache->current_query ||
		    mad->mad_hdr.method != IB_MGMT_METHOD_GET_RESP || mad->mad_hdr.status ||
		    mad->mad_hdr.attr_id != IB_MGMT_CLASSPORTINFO_ATTR_ID)
			break;
		cache->info = (struct skiff_sa_info){
			.base_version = answer->base_version,
			.class_version = answer->class_version,
			.cap_mask = be16_to_cpu(answer->capability_mask),
			.cap_mask2 = ib_get_cpi_capmask2(answer),
			.resp_time_value = ib_get_cpi_resp_time(answer),
		};
		cache->filled_at = get_jiffies_64();
		cache->valid = true;
		cache->current_query = 0;
	}
	ib_free_recv_mad(wc);
}

/* Every query ends here, after its answer if it had one. If it is still current, it failed. */
static void sa_query_ended(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	sa_query_failed(agent->context, sa_query_number(wc->send_buf));
	rdma_destroy_ah(wc->send_buf->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(wc->send_buf);
}

static int sa_post_query(struct sa_cache *cache, struct ib_ah *ah, u32 query)
{
	struct ib_mad_send_buf *buf;
	struct ib_mad_hdr *hdr;
	u16 pkey_index;
	int err;

	/* This finds a limited membership too, which is enough to reach the administrator. */
	err = ib_find_cached_pkey(cache->ibdev, SKIFF_PORT_NUM, IB_DEFAULT_PKEY_FULL, &pkey_index);
	if (err)
		return err;
	buf = ib_create_send_mad(cache->agent, 1, pkey_index, 0, IB_MGMT_SA_HDR, IB_MGMT_SA_DATA,
				 GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return PTR_ERR(buf);

	buf->ah = ah;
	buf->timeout_ms = SA_QUERY_TIMEOUT_MS;
	hdr = buf->mad;
	hdr->base_version = IB_MGMT_BASE_VERSION;
	hdr->mgmt_class = IB_MGMT_CLASS_SUBN_ADM;
	hdr->class_version = IB_SA_CLASS_VERSION;
	hdr->method = IB_MGMT_METHOD_GET;
	hdr->attr_id = IB_MGMT_CLASSPORTINFO_ATTR_ID;
	hdr->tid = cpu_to_be64((u64)cache->agent->hi_tid << 32 | query);

	err = ib_post_send_mad(buf, NULL);
	if (err)
		ib_free_send_mad(buf);
	return err;
}

static int sa_send_query(struct sa_cache *cache, const struct ib_port_attr *port, u32 query)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_IB };
	struct ib_ah *ah;
	int err;

	rdma_ah_set_port_num(&attr, SKIFF_PORT_NUM);
	rdma_ah_set_dlid(&attr, port->sm_lid);
	rdma_ah_set_sl(&attr, port->sm_sl);
	ah = rdma_create_ah(cache->agent->qp->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah))
		return PTR_ERR(ah);

	err = sa_post_query(cache, ah, query);
	if (err)
		rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
	return err;
}

static void sa_work(struct work_struct *work)
{
	struct sa_cache *cache = container_of(work, struct sa_cache, work.work);
	struct ib_port_attr port;
	u32 query;

	/* Becoming active is an event, so there is no need to keep looking. */
	if (ib_query_port(cache->ibdev, SKIFF_PORT_NUM, &port) || port.state != IB_PORT_ACTIVE)
		return;

	scoped_guard(spinlock_irqsave, &cache->lock) {
		/* An event since we looked at the port has queued the work again. */
		if (!cache->wanted || delayed_work_pending(&cache->work))
			return;
		cache->wanted = false;
		query = ++cache->queries;
		cache->current_query = query;
	}
	if (sa_send_query(cache, &port, query))
		sa_query_failed(cache, query);
}

static void sa_invalidate(struct sa_cache *cache)
{
	guard(spinlock_irqsave)(&cache->lock);
	cache->valid = false;
	cache->retries_left = SA_RETRIES;
	sa_schedule(cache, SA_SETTLE_DELAY);
}

static void sa_event(struct ib_event_handler *handler, struct ib_event *event)
{
	switch (event->event) {
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
		sa_invalidate(container_of(handler, struct sa_cache, events));
		break;
	default:
		break;
	}
}

static struct ib_client sa_client;

static int sa_add(struct ib_device *ibdev)
{
	struct sa_cache *cache;
	int err;

	if (ibdev->ops.owner != THIS_MODULE || ibdev->ops.driver_id != RDMA_DRIVER_RXE ||
	    !rdma_cap_ib_sa(ibdev, SKIFF_PORT_NUM))
		return -EOPNOTSUPP;

	cache = kzalloc(sizeof(*cache), GFP_KERNEL);
	if (!cache)
		return -ENOMEM;
	cache->ibdev = ibdev;
	spin_lock_init(&cache->lock);
	INIT_DELAYED_WORK(&cache->work, sa_work);

	cache->agent = ib_register_mad_agent(ibdev, SKIFF_PORT_NUM, IB_QPT_GSI, NULL, 0,
					     sa_query_ended, sa_answered, cache, 0);
	if (IS_ERR(cache->agent)) {
		err = PTR_ERR(cache->agent);
		goto err_free;
	}
	err = xa_insert(&sa_caches, ibdev->index, cache, GFP_KERNEL);
	if (err)
		goto err_agent;

	ib_set_client_data(ibdev, &sa_client, cache);
	INIT_IB_EVENT_HANDLER(&cache->events, ibdev, sa_event);
	ib_register_event_handler(&cache->events);
	/* Clients are also added again, to a live port, when it changes namespace. */
	sa_invalidate(cache);
	return 0;

err_agent:
	ib_unregister_mad_agent(cache->agent);
err_free:
	kfree(cache);
	return err;
}

static void sa_remove(struct ib_device *ibdev, void *data)
{
	struct sa_cache *cache = data;

	xa_erase(&sa_caches, ibdev->index);
	ib_unregister_event_handler(&cache->events);
	/* Disabled, not just cancelled: the query's failure would queue it again. */
	disable_delayed_work_sync(&cache->work);
	/* Cancels the queries in flight, and waits for their handlers. */
	ib_unregister_mad_agent(cache->agent);
	kfree_rcu(cache, rcu);
}

static struct ib_client sa_client = {
	.name = "skiff_sa",
	.add = sa_add,
	.remove = sa_remove,
};

/**
 * skiff_sa_get_info() - read a port's cached ClassPortInfo
 * @ibdev: any RDMA device
 * @port: a port number
 * @info: filled in on success
 *
 * Context: Any. It sends nothing and never sleeps.
 * Return: 0, -EAGAIN while the cache is not valid, or -ENODEV if that is no skiff_ib port.
 */
int skiff_sa_get_info(const struct ib_device *ibdev, u32 port, struct skiff_sa_info *info)
{
	struct sa_cache *cache;

	guard(rcu)();
	cache = xa_load(&sa_caches, ibdev->index);
	if (!cache || port != SKIFF_PORT_NUM)
		return -ENODEV;

	guard(spinlock_irqsave)(&cache->lock);
	if (!cache->valid)
		return -EAGAIN;
	*info = cache->info;
	info->age_ms = jiffies64_to_msecs(get_jiffies_64() - cache->filled_at);
	return 0;
}
EXPORT_SYMBOL_GPL(skiff_sa_get_info);

/**
 * skiff_sa_supports_sendonly_fullmember() - may a port join groups as a send-only full member?
 * @ibdev: any RDMA device
 * @port: a port number
 *
 * Context: Any. It sends nothing and never sleeps.
 * Return: true if the subnet administrator is known to support such joins.
 */
bool skiff_sa_supports_sendonly_fullmember(const struct ib_device *ibdev, u32 port)
{
	struct skiff_sa_info info;

	return !skiff_sa_get_info(ibdev, port, &info) &&
	       (info.cap_mask2 & IB_SA_CAP_MASK2_SENDONLY_FULL_MEM_SUPPORT);
}
EXPORT_SYMBOL_GPL(skiff_sa_supports_sendonly_fullmember);

static u32 sa_query_count(const struct ib_device *ibdev)
{
	struct sa_cache *cache;

	guard(rcu)();
	cache = xa_load(&sa_caches, ibdev->index);
	if (!cache)
		return 0;

	guard(spinlock_irqsave)(&cache->lock);
	return cache->queries;
}

/* The files in ports/1/sa_class_port_info. */
#define SA_ATTR(name) \
	struct ib_port_attribute ib_port_attr_##name = __ATTR(name, 0444, sa_##name##_show, NULL)

static ssize_t sa_valid_show(struct ib_device *ibdev, u32 port, struct ib_port_attribute *attr,
			     char *buf)
{
	struct skiff_sa_info info;

	return sysfs_emit(buf, "%d\n", !skiff_sa_get_info(ibdev, port, &info));
}
static SA_ATTR(valid);

static ssize_t sa_queries_show(struct ib_device *ibdev, u32 port, struct ib_port_attribute *attr,
			       char *buf)
{
	return sysfs_emit(buf, "%u\n", sa_query_count(ibdev));
}
static SA_ATTR(queries);

static ssize_t sa_send_only_full_member_joins_show(struct ib_device *ibdev, u32 port,
						   struct ib_port_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", skiff_sa_supports_sendonly_fullmember(ibdev, port));
}
static SA_ATTR(send_only_full_member_joins);

#define SA_FIELD(name, format)							\
static ssize_t sa_##name##_show(struct ib_device *ibdev, u32 port,			\
			   struct ib_port_attribute *attr, char *buf)		\
{										\
	struct skiff_sa_info info;						\
										\
	return skiff_sa_get_info(ibdev, port, &info) ? -ENODATA :		\
		sysfs_emit(buf, format "\n", info.name);			\
}										\
static SA_ATTR(name)

SA_FIELD(age_ms, "%llu");
SA_FIELD(base_version, "%u");
SA_FIELD(class_version, "%u");
SA_FIELD(cap_mask, "0x%04x");
SA_FIELD(cap_mask2, "0x%04x");
SA_FIELD(resp_time_value, "%u");

static struct attribute *sa_attrs[] = {
	&ib_port_attr_valid.attr,
	&ib_port_attr_queries.attr,
	&ib_port_attr_send_only_full_member_joins.attr,
	&ib_port_attr_age_ms.attr,
	&ib_port_attr_base_version.attr,
	&ib_port_attr_class_version.attr,
	&ib_port_attr_cap_mask.attr,
	&ib_port_attr_cap_mask2.attr,
	&ib_port_attr_resp_time_value.attr,
	NULL
};

const struct attribute_group skiff_sa_port_group = {
	.name = "sa_class_port_info",
	.attrs = sa_attrs,
};

int __init skiff_sa_init(void)
{
	return ib_register_client(&sa_client);
}

void skiff_sa_exit(void)
{
	ib_unregister_client(&sa_client);
}
