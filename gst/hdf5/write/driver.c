/* The callbacks of the HDF5 file driver, and the commit. driver.h explains the order of writes. */
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "../checksum.h"
#include "core/fletcher32.h"
#include "writeback.h"

/* Linux copies a write into its cache page by page, and SIGKILL can end it between two pages. This
 * is the smallest page size in bytes, and a multiple of every disk's sector size. */
#define PAGE ((haddr_t)4096)
/* Reserving fewer bytes than this saves less time than the call takes. */
#define MIN_RESERVED ((size_t)4 << 20)
/* The driver's number, from the range that HDF5 leaves to unregistered drivers. */
#define DRIVER_VALUE 413

/* The steps of a commit. A header's step is STEP_HEADERS plus its stage. */
enum {
    STEP_NEW,
    STEP_SUPERBLOCK,
    STEP_CHUNKS_AND_INDEXES,
    STEP_HEADERS,
};

/* One write of HDF5's. It always writes a piece of metadata or a chunk as a whole. */
typedef struct {
    haddr_t address;
    size_t size;
    int step;
    bool is_chunk;
    uint8_t bytes[];
} Block;

struct Driver {
    int descriptor;
    H5Id id;
    Writeback *writeback;

    /* HDF5 may call the driver from any thread that flushes or closes all files. */
    GMutex lock;
    haddr_t allocated;     /* the end of the space that is in use */
    haddr_t filled;        /* the file's size; there is no hole before it */
    GHashTable *pending;   /* the Block for each address that was written since the last commit */
    GHashTable *committed; /* the set of the addresses of all committed metadata */
    GHashTable *stages;    /* the stage for each address of an object header, unless it is 0 */
    int stage;
    /* The highest address of a committed chunk. Chunks are written in the order in which they are
     * allocated, so a table of any length needs no set of them. */
    haddr_t last_committed_chunk;
    /* The chunk that is in the file but not yet in an index. The size includes the checksum. */
    haddr_t chunk_address;
    size_t chunk_size;
};

/* HDF5 opens a file twice while it creates it, so a handle is not the driver itself. */
typedef struct {
    H5FD_t parent;
    Driver *driver;
} Handle;

static gpointer key_of(haddr_t address)
{
    return GSIZE_TO_POINTER(address); /* NOLINT(performance-no-int-to-ptr) */
}

static haddr_t round_up_to_page(haddr_t address)
{
    return (address + PAGE - 1) / PAGE * PAGE;
}

static bool spans_pages(haddr_t address, size_t size)
{
    return address % PAGE + size > PAGE;
}

/* These return false and leave the cause in errno. */
static bool write_at(const Driver *driver, haddr_t address, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t n = pwrite(driver->descriptor, (const uint8_t *)bytes + done, size - done,
                                 (off_t)(address + done));
        if (n < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(n, 0);
    }
    return true;
}

/* Bytes past the end of the file read as zeros. */
static bool read_at(const Driver *driver, haddr_t address, uint8_t *bytes, size_t size)
{
    memset(bytes, 0, size);
    for (size_t done = 0; done < size;) {
        const ssize_t n =
            pread(driver->descriptor, bytes + done, size - done, (off_t)(address + done));
        if (n == 0)
            break;
        if (n < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(n, 0);
    }
    return true;
}

/* Writes zeros where pending blocks will go, so that the disk has room for them when it fills. */
static bool fill_allocated_space(Driver *driver)
{
    if (driver->filled >= driver->allocated)
        return true;
    const size_t size = driver->allocated - driver->filled;
    void *zeros = g_malloc0(size);
    const bool written = write_at(driver, driver->filled, zeros, size);
    const int cause = errno;
    g_free(zeros);
    errno = cause;
    if (written)
        driver->filled = driver->allocated;
    return written;
}

/* Rewrites a block that spans pages with direct I/O, which a signal cannot cut short. Such blocks
 * are the parts of a chunk index beyond about 2,000 chunks. Returns false if that cannot be done,
 * as on a file system with no direct I/O. */
static bool rewrite_directly(const Driver *driver, const Block *block)
{
    const haddr_t start = block->address / PAGE * PAGE;
    const size_t size = round_up_to_page(block->address + block->size) - start;
    const int flags = fcntl(driver->descriptor, F_GETFL);
    g_autofree uint8_t *pages = aligned_alloc(PAGE, size);
    if (!pages || !read_at(driver, start, pages, size) ||
        fcntl(driver->descriptor, F_SETFL, flags | O_DIRECT) != 0)
        return false;
    memcpy(pages + (block->address - start), block->bytes, block->size);
    const bool written = write_at(driver, start, pages, size);
    fcntl(driver->descriptor, F_SETFL, flags);
    return written;
}

static bool write_block(const Driver *driver, const Block *block)
{
    if (block->step != STEP_NEW && spans_pages(block->address, block->size) &&
        rewrite_directly(driver, block))
        return true;
    return write_at(driver, block->address, block->bytes, block->size);
}

static int compare_blocks(const void *first, const void *second)
{
    const Block *a = first, *b = second;
    if (a->step != b->step)
        return a->step - b->step;
    return (a->address > b->address) - (a->address < b->address);
}

static bool fail_to_write(ReticleError *error)
{
    return RETICLE_FAIL(error, WRITE, "writing failed (%s)", g_strerror(errno));
}

bool driver_commit(Driver *driver, ReticleError *error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    if (!fill_allocated_space(driver))
        return fail_to_write(error);
    g_autoptr(GList) blocks = g_list_sort(g_hash_table_get_values(driver->pending), compare_blocks);
    for (const GList *item = blocks; item; item = item->next) {
        const Block *block = item->data;
        if (!write_block(driver, block))
            return fail_to_write(error);
        if (block->is_chunk)
            driver->last_committed_chunk = MAX(driver->last_committed_chunk, block->address);
        else
            g_hash_table_add(driver->committed, key_of(block->address));
    }
    g_hash_table_remove_all(driver->pending);
    return true;
}

/* The file keeps its size, and a failure is left to the writes that follow. */
void driver_reserve(Driver *driver, size_t size)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    if (size >= MIN_RESERVED)
        fallocate(driver->descriptor, FALLOC_FL_KEEP_SIZE, (off_t)driver->allocated, (off_t)size);
}

bool driver_write_chunk(Driver *driver, const void *bytes, size_t size, ReticleError *error)
{
    const uint32_t checksum = GUINT32_TO_LE(reticle_fletcher32(bytes, size));
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    const haddr_t address = driver->allocated;
    if (!fill_allocated_space(driver) || !write_at(driver, address, bytes, size) ||
        !write_at(driver, address + size, &checksum, CHECKSUM_SIZE)) {
        fail_to_write(error);
        /* The space that is given back may let the last commit succeed. */
        G_GNUC_UNUSED const int ignored = ftruncate(driver->descriptor, (off_t)driver->filled);
        return false;
    }
    driver->chunk_address = address;
    driver->chunk_size = size + CHECKSUM_SIZE;
    driver->allocated = driver->filled = address + driver->chunk_size;
    writeback_extend(driver->writeback, (off_t)driver->filled);
    return true;
}

/* HDF5 asks for space and gets the chunk's address. It then passes the pointer that it was given to
 * on_write() without reading from it, and on_write() has nothing left to do. */
bool driver_index_chunk(Driver *driver, hid_t dataset, const hsize_t *offset, uint32_t skipped,
                        ReticleError *error)
{
    if (H5Dwrite_chunk(dataset, H5P_DEFAULT, skipped, offset, driver->chunk_size, driver) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

void driver_set_stage(Driver *driver, int stage)
{
    driver->stage = stage;
}

static Driver *driver_of(const H5FD_t *handle)
{
    return ((const Handle *)handle)->driver;
}

static H5FD_t *on_open(const char *name, unsigned flags, hid_t access, haddr_t max_address)
{
    Handle *handle = g_new0(Handle, 1);
    handle->driver = *(Driver *const *)H5Pget_driver_info(access);
    return &handle->parent;
}

static herr_t on_close(H5FD_t *handle)
{
    g_free(handle);
    return 0;
}

static haddr_t on_alloc(H5FD_t *handle, H5FD_mem_t type, hid_t transfer, hsize_t size)
{
    Driver *driver = driver_of(handle);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    if (type == H5FD_MEM_DRAW && size == driver->chunk_size) {
        driver->chunk_size = 0;
        return driver->chunk_address;
    }
    haddr_t address = driver->allocated;
    if (spans_pages(address, size))
        address = round_up_to_page(address);
    /* HDF5 would grow a block in place that ends where the file does, and would have to change the
     * block and its parent at once. One byte of padding prevents that. */
    driver->allocated = size > PAGE ? round_up_to_page(address + size + 1) : address + size + 1;
    if (driver->stage != 0)
        g_hash_table_insert(driver->stages, key_of(address), key_of((haddr_t)driver->stage));
    return address;
}

/* The state that the file has on disk may still use the space. */
static herr_t on_free(H5FD_t *handle, H5FD_mem_t type, hid_t transfer, haddr_t address,
                      hsize_t size)
{
    return 0;
}

static haddr_t on_get_end(const H5FD_t *handle, H5FD_mem_t type)
{
    Driver *driver = driver_of(handle);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    return driver->allocated;
}

static herr_t on_set_end(H5FD_t *handle, H5FD_mem_t type, haddr_t end)
{
    Driver *driver = driver_of(handle);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    driver->allocated = MAX(driver->allocated, end);
    return 0;
}

/* HDF5 reads back what it has evicted from its caches, and may read past the end of a block. */
static herr_t on_read(H5FD_t *handle, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                      void *bytes)
{
    Driver *driver = driver_of(handle);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    if (!read_at(driver, address, bytes, size))
        return -1;
    const Block *block = g_hash_table_lookup(driver->pending, key_of(address));
    if (block)
        memcpy(bytes, block->bytes, MIN(size, block->size));
    return 0;
}

static int step_of(const Driver *driver, H5FD_mem_t type, const Block *block)
{
    if (block->address == 0)
        return STEP_SUPERBLOCK;
    if (block->is_chunk)
        return block->address > driver->last_committed_chunk ? STEP_NEW : STEP_CHUNKS_AND_INDEXES;
    if (!g_hash_table_contains(driver->committed, key_of(block->address)))
        return STEP_NEW;
    /* Parts of a chunk index have the same memory type as headers, so the signature decides. */
    if (type != H5FD_MEM_OHDR ||
        (memcmp(block->bytes, "OHDR", 4) != 0 && memcmp(block->bytes, "OCHK", 4) != 0))
        return STEP_CHUNKS_AND_INDEXES;
    return STEP_HEADERS +
           (int)GPOINTER_TO_SIZE(g_hash_table_lookup(driver->stages, key_of(block->address)));
}

static herr_t on_write(H5FD_t *handle, H5FD_mem_t type, hid_t transfer, haddr_t address,
                       size_t size, const void *bytes)
{
    Driver *driver = driver_of(handle);
    if (bytes == driver)
        return address == driver->chunk_address ? 0 : -1;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&driver->lock);
    Block *block = g_malloc(sizeof *block + size);
    block->address = address;
    block->size = size;
    memcpy(block->bytes, bytes, size);
    block->is_chunk = type == H5FD_MEM_DRAW;
    block->step = step_of(driver, type, block);
    g_hash_table_insert(driver->pending, key_of(address), block);
    return 0;
}

/* The driver announces no features, so HDF5 neither merges writes nor allocates ahead. */
static const H5FD_class_t driver_class = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = DRIVER_VALUE,
#endif
    .name = "reticle",
    .maxaddr = G_MAXINT64,
    .fc_degree = H5F_CLOSE_STRONG,
    .fapl_size = sizeof(Driver *),
    .open = on_open,
    .close = on_close,
    .alloc = on_alloc,
    .free = on_free,
    .get_eoa = on_get_end,
    .set_eoa = on_set_end,
    .get_eof = on_get_end,
    .read = on_read,
    .write = on_write,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

/* The superblock gets the format of HDF5 1.8, because a later one is marked while a writer has it
 * open, and HDF5 refuses a file whose writer died with that mark set. All else gets the format of
 * 1.10, the first whose chunk indexes have checksums. */
H5Id driver_create_file(Driver *driver, hid_t creation_properties, ReticleError *error)
{
    driver->id = H5FDregister(&driver_class);
    g_auto(H5Id) access = H5Pcreate(H5P_FILE_ACCESS);
    if (H5Pset_driver(access, driver->id, (const void *)&driver) < 0 ||
        H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110) < 0 ||
        H5Pset_file_space_strategy(creation_properties, H5F_FSPACE_STRATEGY_NONE, false, 1) < 0)
        return H5_FAIL(error, WRITE, "it cannot be created");
    H5Id file = H5Fcreate(driver_class.name, H5F_ACC_TRUNC, creation_properties, access);
    if (file > 0 && H5Fset_libver_bounds(file, H5F_LIBVER_V110, H5F_LIBVER_V110) >= 0)
        return file;
    (void)H5_FAIL(error, WRITE, "it cannot be created");
    h5_close(&file);
    return 0;
}

Driver *driver_new(int descriptor)
{
    Driver *driver = g_new0(Driver, 1);
    driver->descriptor = descriptor;
    driver->writeback = writeback_new(descriptor);
    g_mutex_init(&driver->lock);
    driver->pending = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    driver->committed = g_hash_table_new(NULL, NULL);
    driver->stages = g_hash_table_new(NULL, NULL);
    return driver;
}

void driver_free(Driver *driver)
{
    writeback_free(driver->writeback);
    H5_LOCK_SCOPE;
    if (driver->id > 0)
        H5FDunregister(driver->id);
    g_hash_table_unref(driver->pending);
    g_hash_table_unref(driver->committed);
    g_hash_table_unref(driver->stages);
    g_mutex_clear(&driver->lock);
    g_free(driver);
}
