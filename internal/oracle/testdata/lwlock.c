// Lets SQL take and release an LWLock that only ALTER SYSTEM uses.
#include "postgres.h"
#include "fmgr.h"
#include "storage/lwlock.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(lwlock);

Datum lwlock(PG_FUNCTION_ARGS)
{
	switch (PG_GETARG_CHAR(0)) {
	case 'x': LWLockAcquire(AutoFileLock, LW_EXCLUSIVE); break;
	case 's': LWLockAcquire(AutoFileLock, LW_SHARED); break;
	case 'c': LWLockConditionalAcquire(AutoFileLock, LW_SHARED); break;
	case 'w': LWLockAcquireOrWait(AutoFileLock, LW_EXCLUSIVE); break;
	case 'r': LWLockRelease(AutoFileLock); break;
	}
	PG_RETURN_VOID();
}
