package translate

import (
	"slices"

	"github.com/qtrace/qtrace/internal/record/x86"
)

// conduct is the worst that a library function may do to the pages that were readable.
// It fits in the low bits of a stack pointer.
type conduct int

const (
	mayStartThreads conduct = iota
	mayUnmap
	isHarmless
)

func conductOf(s *Site) conduct {
	switch {
	case s.Kind != Import:
	case harmless[s.Name]:
		return isHarmless
	case unmapping[s.Name]:
		return mayUnmap
	}
	return mayStartThreads
}

// unmapping are the library functions that may use the allocator or shorten a mapped
// file, and are otherwise harmless.
var unmapping = nameSet(`malloc calloc realloc free posix_memalign aligned_alloc strdup strndup
	snprintf vsnprintf __snprintf_chk __vsnprintf_chk strfromd strxfrm strxfrm_l open open64 ftruncate ftruncate64`)

// findHarmlessPointers returns the slots that the program loads a harmless function's address from.
func (g *graph) findHarmlessPointers() []uint64 {
	var slots []uint64
	for i := range g.insts {
		if in := &g.insts[i]; in.RIPDisp != 0 && in.Flow == x86.Next && harmless[g.Imports[g.target(in)]] {
			slots = append(slots, g.target(in))
		}
	}
	slices.Sort(slots)
	return slices.Compact(slots)
}

// harmless are the library functions that unmap nothing, protect nothing and start
// no thread. None may allocate, since an allocator may give memory back at any call.
// The second return of setjmp is not taken for the end of a harmless call.
var harmless = nameSet(`
	memcpy memmove mempcpy memset memcmp bcmp memchr memrchr explicit_bzero bsearch
	strlen strnlen strcmp strncmp strcasecmp strncasecmp strcpy stpcpy strncpy strcat strncat strlcpy strlcat
	strchr strchrnul strrchr strstr strspn strcspn strpbrk strcoll strcoll_l wcslen
	__memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strncpy_chk __strcat_chk
	atoi atol strtol strtoul strtoll strtoull strtod strtof __isoc23_strtol __isoc23_strtoul
	abs labs toupper tolower towupper towlower towupper_l towlower_l
	__errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc
	sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh
	ceil floor rint round trunc nearbyint fabs pow fmod hypot ldexp frexp modf sqrtf ceilf floorf rintf
	__isnan __isnanf __isinf __isinff __finite isnan isinf
	_setjmp __sigsetjmp sigprocmask pthread_sigmask sigemptyset sigaddset setitimer
	close unlink fstat fstat64 __fxstat __fxstat64
	gettimeofday clock_gettime time getrusage getpid
	read write readv writev pread pwrite pread64 pwrite64 preadv pwritev preadv64 pwritev64 lseek lseek64
	posix_fadvise posix_fadvise64 sync_file_range fsync fdatasync send recv epoll_wait poll kill
	sem_wait sem_trywait sem_post`)
