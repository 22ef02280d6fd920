module consumer {
    requires io.eyewall;
}
