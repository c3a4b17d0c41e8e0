//go:build linux && cgo && !nocgotraceback

// The symbolizer of runtime.SetCgoTraceback. It reads ELF symbol tables itself,
// because dladdr knows only exported names, and the distributions that most
// clusters run do not ship libbacktrace. It never calls malloc, in which the
// program may have crashed.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct symbol {
	uintptr_t pc;
	const char *file;
	uintptr_t line;
	const char *function;
	uintptr_t entry;
	uintptr_t more;
	uintptr_t data;
};

// The runtime copies both before its next call on the thread.
static __thread char function[256], file[512];

static bool within(size_t size, size_t offset, size_t length)
{
	return offset <= size && length <= size - offset;
}

// search looks in an ELF image for the function that covers address. The file
// may have been replaced since it was loaded, so no offset is trusted.
static void search(const char *image, size_t size, uintptr_t address, struct symbol *out)
{
	const ElfW(Ehdr) *header = (const void *)image;
	if (size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    !within(size, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr))))
		return;
	const ElfW(Shdr) *sections = (const void *)(image + header->e_shoff);
	for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
		if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) || table->sh_link >= header->e_shnum)
			continue;
		const ElfW(Shdr) *names = &sections[table->sh_link];
		if (!within(size, table->sh_offset, table->sh_size) || !within(size, names->sh_offset, names->sh_size))
			continue;
		const ElfW(Sym) *symbols = (const void *)(image + table->sh_offset);
		for (const ElfW(Sym) *s = symbols; s < symbols + table->sh_size / sizeof *s; s++) {
			if (ELF64_ST_TYPE(s->st_info) != STT_FUNC || address - s->st_value >= s->st_size ||
			    s->st_name >= names->sh_size)
				continue;
			snprintf(function, sizeof function, "%.*s", (int)(names->sh_size - s->st_name),
				 image + names->sh_offset + s->st_name);
			out->function = function;
			out->entry = out->pc - (address - s->st_value);
			return;
		}
	}
}

// In place of a source line, a frame gets the object and the offset that
// addr2line takes.
void weft_symbolize(void *arg)
{
	struct symbol *out = arg;
	*out = (struct symbol){.pc = out->pc};
	Dl_info info;
	struct link_map *object;
	if (out->pc == 0 || !dladdr1((void *)out->pc, &info, (void **)&object, RTLD_DL_LINKMAP))
		return;
	uintptr_t address = out->pc - object->l_addr;
	snprintf(file, sizeof file, "%s+0x%" PRIxPTR, info.dli_fname, address);
	out->file = file;

	int fd = open(object->l_name[0] ? object->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	struct stat st;
	void *image = fstat(fd, &st) == 0 ? mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
	close(fd);
	if (image != MAP_FAILED) {
		search(image, st.st_size, address, out);
		munmap(image, st.st_size);
	}
}
