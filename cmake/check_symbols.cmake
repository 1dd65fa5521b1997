# Fails the build if a library has pulled glibc's name service switch into the static binary; see src/no_nss.c.
execute_process(COMMAND ${NM} ${BINARY} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TtWw] (getpw[a-z_]+|getgr(nam|gid|ent)[a-z_]*|getaddrinfo|gethostby[a-z_0-9]+|glob|wordexp|iconv_open)\n"
       found "${symbols}")
if(found)
  file(REMOVE ${BINARY})
  message(FATAL_ERROR "The static binary links functions that load shared libraries at run time:\n${found}")
endif()
