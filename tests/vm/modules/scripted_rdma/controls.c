// SPDX-License-Identifier: GPL-2.0
/*
 * What a test writes and reads, under /sys/kernel/debug/scripted_rdma:
 *
 *   add                    write "NAME MODEL SERIAL" to plug a device in
 *   remove                 write "NAME" to unplug it
 *   NAME/fault             write "none", "fail" or "hang"; affects counter reads
 *   NAME/burst             write "COMPLETIONS LATE" to drain a new kernel CQ
 *   NAME/qp_events         write "QP COUNTER EVENTS" to count events on a QP
 *   NAME/SET/reads         how often the core has asked the driver for the set
 *   NAME/SET/COUNTER/value
 *   NAME/SET/COUNTER/rate  growth per second, from the present value on
 *
 * SET is port, device or pma. NAME stays what it was when the device was added.
 */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "scripted_rdma.h"

#define MAX_LINE 128

static struct dentry *root;
static DEFINE_MUTEX(devices_lock);
static LIST_HEAD(devices);

static int get_value(void *counter, u64 *value)
{
	*value = scripted_counter_value(counter);
	return 0;
}

static int set_value(void *counter, u64 value)
{
	scripted_counter_set_value(counter, value);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(value_fops, get_value, set_value, "%llu\n");

static int set_rate(void *counter, u64 per_second)
{
	scripted_counter_set_rate(counter, per_second);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(rate_fops, NULL, set_rate, "%llu\n");

/* A file that passes each write, trimmed, to handler(private data, line). */
#define DEFINE_COMMAND_FILE(fops, handler)                                     \
	static ssize_t fops##_write(struct file *file, const char __user *text, \
				    size_t size, loff_t *position)             \
	{                                                                      \
		char line[MAX_LINE] = {};                                      \
									       \
		if (size >= sizeof(line))                                      \
			return -EINVAL;                                        \
		if (copy_from_user(line, text, size))                          \
			return -EFAULT;                                        \
		return handler(file->private_data, strim(line)) ?: (ssize_t)size; \
	}                                                                      \
	static const struct file_operations fops = {                           \
		.owner = THIS_MODULE,                                          \
		.open = simple_open,                                           \
		.write = fops##_write,                                         \
	}

static int fault_command(struct scripted_device *dev, const char *line)
{
	static const char *const names[] = {
		[SCRIPTED_FAULT_NONE] = "none",
		[SCRIPTED_FAULT_FAIL] = "fail",
		[SCRIPTED_FAULT_HANG] = "hang",
	};
	int fault = match_string(names, ARRAY_SIZE(names), line);

	if (fault < 0)
		return fault;
	scripted_set_fault(dev, fault);
	return 0;
}
DEFINE_COMMAND_FILE(fault_fops, fault_command);

static int burst_command(struct scripted_device *dev, const char *line)
{
	int completions, late;

	if (sscanf(line, "%d %d", &completions, &late) != 2 || completions < 0 || late < 0)
		return -EINVAL;
	return scripted_burst(dev, completions, late);
}
DEFINE_COMMAND_FILE(burst_fops, burst_command);

static int qp_events_command(struct scripted_device *dev, const char *line)
{
	const struct scripted_names *names = &dev->model->port;
	char name[MAX_LINE];
	u32 qp, events;
	int i;

	if (sscanf(line, "%u %s %u", &qp, name, &events) != 3)
		return -EINVAL;
	for (i = 0; i < names->narrow_count; i++)
		if (!strcmp(names->descs[i].name, name))
			return scripted_count_on_qp(dev, qp, i, events);
	return -EINVAL;
}
DEFINE_COMMAND_FILE(qp_events_fops, qp_events_command);

static void add_set_controls(struct dentry *parent, const char *set_name,
			     struct scripted_set *set, const struct scripted_names *names)
{
	struct dentry *dir;
	int i;

	if (!names->count)
		return;
	dir = debugfs_create_dir(set_name, parent);
	debugfs_create_atomic_t("reads", 0400, dir, &set->reads);
	for (i = 0; i < names->count; i++) {
		struct dentry *counter = debugfs_create_dir(names->descs[i].name, dir);

		debugfs_create_file_unsafe("value", 0600, counter, &set->counters[i], &value_fops);
		debugfs_create_file_unsafe("rate", 0200, counter, &set->counters[i], &rate_fops);
	}
}

static struct scripted_device *find_device(const char *name)
{
	struct scripted_device *dev;

	list_for_each_entry(dev, &devices, node)
		if (!strcmp(dev->controls->d_name.name, name))
			return dev;
	return NULL;
}

static int plug(const char *name, const struct scripted_model *model, int serial)
{
	struct dentry *dir = debugfs_create_dir(name, root);
	struct scripted_device *dev;

	if (IS_ERR(dir))
		return PTR_ERR(dir);
	dev = scripted_add(name, model, serial);
	if (IS_ERR(dev)) {
		debugfs_remove(dir);
		return PTR_ERR(dev);
	}
	dev->controls = dir;
	debugfs_create_file("fault", 0200, dir, dev, &fault_fops);
	debugfs_create_file("burst", 0200, dir, dev, &burst_fops);
	debugfs_create_file("qp_events", 0200, dir, dev, &qp_events_fops);
	add_set_controls(dir, "port", &dev->port, &model->port);
	add_set_controls(dir, "device", &dev->device, &model->device);
	add_set_controls(dir, "pma", &dev->pma, &model->pma);
	list_add(&dev->node, &devices);
	return 0;
}

static void unplug(struct scripted_device *dev)
{
	list_del(&dev->node);
	debugfs_remove(dev->controls);
	scripted_remove(dev);
}

static int add_command(void *unused, const char *line)
{
	char name[MAX_LINE], model_name[MAX_LINE];
	const struct scripted_model *model;
	int serial, err;

	if (sscanf(line, "%s %s %d", name, model_name, &serial) != 3 || serial < 0)
		return -EINVAL;
	model = scripted_find_model(model_name);
	if (!model)
		return -EINVAL;
	mutex_lock(&devices_lock);
	err = plug(name, model, serial);
	mutex_unlock(&devices_lock);
	return err;
}
DEFINE_COMMAND_FILE(add_fops, add_command);

static int remove_command(void *unused, const char *name)
{
	struct scripted_device *dev;

	mutex_lock(&devices_lock);
	dev = find_device(name);
	if (dev)
		unplug(dev);
	mutex_unlock(&devices_lock);
	return dev ? 0 : -ENODEV;
}
DEFINE_COMMAND_FILE(remove_fops, remove_command);

static int __init scripted_rdma_init(void)
{
	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("add", 0200, root, NULL, &add_fops);
	debugfs_create_file("remove", 0200, root, NULL, &remove_fops);
	return 0;
}
module_init(scripted_rdma_init);

static void __exit scripted_rdma_exit(void)
{
	while (!list_empty(&devices))
		unplug(list_first_entry(&devices, struct scripted_device, node));
	debugfs_remove(root);
}
module_exit(scripted_rdma_exit);

MODULE_DESCRIPTION("RDMA devices with scripted counters, for tests");
MODULE_LICENSE("GPL");
