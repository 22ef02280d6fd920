# shellcheck shell=bash
# Sourced by the launchers: finds a JDK 25, and a TornadoVM SDK if there is one.

fail() {
  echo "eyewall: $*" >&2
  exit 2
}

# Exports JAVA_HOME, and TORNADOVM_HOME if an SDK is installed.
find_tools() {
  local javac candidate version sdkman=$HOME/.sdkman/candidates
  if [[ -z ${TORNADOVM_HOME:-} ]]; then
    unset TORNADOVM_HOME
    [[ -d $sdkman/tornadovm/current ]] && export TORNADOVM_HOME=$sdkman/tornadovm/current
  elif [[ ! -f $TORNADOVM_HOME/tornado-argfile.template ]]; then
    fail "TORNADOVM_HOME is $TORNADOVM_HOME, which is not a TornadoVM SDK: it has no tornado-argfile.template"
  fi
  javac=$(command -v javac) && javac=$(readlink -f "$javac")
  for version in '25' '2[6-9]'; do # TornadoVM's SDK is for 25 exactly
    for candidate in "${JAVA_HOME:-}" "${javac%/bin/javac}" /usr/lib/jvm/* "$sdkman"/java/* "$HOME"/.jdks/* \
      /opt/java/* /Library/Java/JavaVirtualMachines/*/Contents/Home; do
      if [[ -x $candidate/bin/javac ]] && grep -qs "^JAVA_VERSION=\"$version" "$candidate/release"; then
        export JAVA_HOME=$candidate
        return
      fi
    done
  done
  fail "no JDK 25 was found: install one (for example 'sdk install java 25-tem'), or point JAVA_HOME at it"
}
