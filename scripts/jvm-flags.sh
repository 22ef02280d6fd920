# shellcheck shell=bash
# Sourced by the launchers: the JVM flags that Eyewall needs, with TornadoVM's if TORNADOVM_HOME is set.

# Sets the array jvm_flags.
set_jvm_flags() {
  jvm_flags=(--add-modules jdk.incubator.vector --enable-native-access=ALL-UNNAMED)
  # HotSpot keeps to AVX2 on early Skylake Xeons, where AVX-512 is up to twice as fast.
  if grep -qs avx512vl /proc/cpuinfo; then
    jvm_flags+=(-XX:UseAVX=3)
  fi
  if [[ -n ${TORNADOVM_HOME:-} ]]; then
    add_tornado_flags
  fi
}

# The SDK's own argfile loads every back end, and TornadoVM does not start if one of them lacks its driver. It also puts
# the current folder on the module path. So this takes its other flags, and lists the modules itself.
add_tornado_flags() {
  local backend library jar line modules='' drivers='' words
  for backend in opencl cuda; do
    for library in "$TORNADOVM_HOME/lib/libtornado-$backend".*; do
      if [[ -f $library ]] && ! ldd "$library" 2>/dev/null | grep -q 'not found'; then
        drivers+=,tornado.drivers.$backend
      fi
    done
  done
  [[ -n $drivers ]] || return 0
  # OpenCL drivers built on LLVM, such as PoCL, would replace the JVM's signal handlers and crash it now and then.
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$JAVA_HOME/lib LD_PRELOAD=libjsig.so${LD_PRELOAD:+:$LD_PRELOAD}
  for jar in "$TORNADOVM_HOME"/share/java/tornado/*.jar; do
    backend=${jar##*/tornado-drivers-}
    case ${jar##*/} in
      tornado-drivers-common-*) modules+=:$jar ;;
      tornado-drivers-*) [[ $drivers != *".${backend%%-*}"* ]] || modules+=:$jar ;;
      tornado-cu* | tornado-examples-* | tornado-benchmarks-* | tornado-unittests-*) ;;
      *) modules+=:$jar ;;
    esac
  done
  while IFS= read -r line; do
    case $line in
      '' | '#'* | --module-path* | --upgrade-module-path* | --add-modules* | --enable-native-access* | -Djava.library.path*) ;;
      *tornado.drivers.*)
        backend=${line#*tornado.drivers.}
        read -ra words <<<"$line"
        [[ $drivers.common != *".${backend%%[!a-z]*}"* ]] || jvm_flags+=("${words[@]}")
        ;;
      *) read -ra words <<<"$line" && jvm_flags+=("${words[@]}") ;;
    esac
  done <"$TORNADOVM_HOME/tornado-argfile.template"
  jvm_flags+=(
    --module-path "${modules#:}"
    --upgrade-module-path "$TORNADOVM_HOME/share/java/graalJars"
    --add-modules "ALL-SYSTEM,tornado.runtime,tornado.annotation,tornado.drivers.common$drivers"
    "--enable-native-access=${drivers#,}"
    --sun-misc-unsafe-memory-access=allow
    "-Djava.library.path=$TORNADOVM_HOME/lib"
    -XX:MaxDirectMemorySize=1024g
    -Dtornado.recover.bailout=False
    -Dtornado.max.events=256
    -Dtornado.tvm.maxbytecodesize=65536
    -Dtornado.device.memory=1024GB
  )
}

# Runs the command line from the jars in a folder: launch FOLDER ARGUMENT...
launch() {
  local jars="$1/*" extra matrices
  shift
  # For the benchmark's baseline. As a module it would need EJML, which nothing here uses.
  for matrices in ${TORNADOVM_HOME:+"$TORNADOVM_HOME"/share/java/tornado/tornado-matrices-*.jar}; do
    jars+=:$matrices
  done
  set_jvm_flags
  read -ra extra <<<"${EYEWALL_JAVA_OPTS:-}"
  # The JVM's notice about the Vector API has no switch, and would be a second line beside every error.
  exec "$JAVA_HOME/bin/java" "${jvm_flags[@]}" ${extra[@]+"${extra[@]}"} -cp "$jars" io.eyewall.tools.cli.Main "$@" \
    2> >(grep --line-buffered -v '^WARNING: Using incubator modules' >&2)
}
