// SPDX-License-Identifier: GPL-2.0
/*
 * Binds the EFA driver to QEMU's pci-testdev. Register, queue and interrupt
 * set-up is left out; everything from efa_ib_device_add() on is the driver's.
 *
 * /sys/kernel/debug/scripted_efa/<PCI address>/ has ahs_in_use to read, and
 * tx_bytes, tx_pkts, rx_bytes, rx_pkts and rx_drops to set.
 */
#include <linux/debugfs.h>
#include <linux/pci.h>

#include "scripted_firmware.h"

/* Included for its static functions; this file registers the driver. */
#undef module_pci_driver
#define module_pci_driver(driver)
#include "efa_main.c"

#define PCI_DEVICE_ID_QEMU_TESTDEV 0x0005

static unsigned int max_ah = 2048;
module_param(max_ah, uint, 0644);
MODULE_PARM_DESC(max_ah, "Size of the AH table of devices bound from now on");

static struct dentry *controls_root;

static void add_controls(struct scripted_efa *efa)
{
	struct dentry *dir = debugfs_create_dir(pci_name(efa->driver.pdev), controls_root);
	struct scripted_firmware *fw = &efa->firmware;

	debugfs_create_u32("ahs_in_use", 0400, dir, &fw->ahs_in_use);
	debugfs_create_u64("tx_bytes", 0600, dir, &fw->traffic.tx_bytes);
	debugfs_create_u64("tx_pkts", 0600, dir, &fw->traffic.tx_pkts);
	debugfs_create_u64("rx_bytes", 0600, dir, &fw->traffic.rx_bytes);
	debugfs_create_u64("rx_pkts", 0600, dir, &fw->traffic.rx_pkts);
	debugfs_create_u64("rx_drops", 0600, dir, &fw->traffic.rx_drops);
	efa->controls = dir;
}

static int scripted_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct scripted_efa *efa;
	struct efa_dev *dev;
	int err;

	if (max_ah > SCRIPTED_EFA_TABLE_SIZE)
		return -EINVAL;
	err = pcim_enable_device(pdev);
	if (err)
		return err;
	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(48));
	if (err)
		return err;

	efa = ib_alloc_device(scripted_efa, driver.ibdev);
	if (!efa)
		return -ENOMEM;
	mutex_init(&efa->firmware.lock);
	efa->firmware.max_ah = max_ah;

	dev = &efa->driver;
	dev->pdev = pdev;
	dev->edev.efa_dev = dev;
	dev->edev.dmadev = &pdev->dev;
	dev->mem_bar_addr = pci_resource_start(pdev, EFA_MEM_BAR);
	dev->mem_bar_len = pci_resource_len(pdev, EFA_MEM_BAR);
	xa_init(&dev->cqs_xa);

	err = efa_ib_device_add(dev);
	if (err) {
		ib_dealloc_device(&dev->ibdev);
		return err;
	}
	pci_set_drvdata(pdev, efa);
	add_controls(efa);
	return 0;
}

static void scripted_remove(struct pci_dev *pdev)
{
	struct scripted_efa *efa = pci_get_drvdata(pdev);

	debugfs_remove(efa->controls);
	ib_unregister_device(&efa->driver.ibdev);
	efa_destroy_eqs(&efa->driver);
	ib_dealloc_device(&efa->driver.ibdev);
}

static int __init scripted_efa_init(void)
{
	static const struct pci_device_id ids[] = {
		{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT, PCI_DEVICE_ID_QEMU_TESTDEV) },
		{}
	};
	int err;

	efa_pci_driver.id_table = ids;
	efa_pci_driver.probe = scripted_probe;
	efa_pci_driver.remove = scripted_remove;
	efa_pci_driver.shutdown = NULL;

	controls_root = debugfs_create_dir("scripted_efa", NULL);
	err = pci_register_driver(&efa_pci_driver);
	if (err)
		debugfs_remove(controls_root);
	return err;
}
module_init(scripted_efa_init);

static void __exit scripted_efa_exit(void)
{
	pci_unregister_driver(&efa_pci_driver);
	debugfs_remove(controls_root);
}
module_exit(scripted_efa_exit);
