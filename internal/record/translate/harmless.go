package translate

// harmless are the library functions that unmap nothing, protect nothing and start
// no thread. None may allocate, since an allocator may give memory back at any call.
var harmless = nameSet(`
	memcpy memmove mempcpy memset memcmp bcmp memchr memrchr explicit_bzero
	strlen strnlen strcmp strncmp strcasecmp strncasecmp strcpy stpcpy strncpy strcat strncat strlcpy strlcat
	strchr strchrnul strrchr strstr strspn strcspn strpbrk strcoll strcoll_l wcslen
	__memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strncpy_chk __strcat_chk
	atoi atol strtol strtoul strtoll strtoull strtod strtof __isoc23_strtol __isoc23_strtoul
	abs labs toupper tolower towupper towlower towupper_l towlower_l
	__errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc
	sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh
	ceil floor rint round trunc nearbyint fabs pow fmod hypot ldexp frexp modf sqrtf ceilf floorf rintf
	gettimeofday clock_gettime time getrusage getpid
	read write readv writev pread pwrite pread64 pwrite64 preadv pwritev preadv64 pwritev64 lseek lseek64
	posix_fadvise posix_fadvise64 sync_file_range fsync fdatasync send recv epoll_wait poll kill
	sem_wait sem_trywait sem_post`)
