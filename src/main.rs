fn main() -> std::process::ExitCode {
    spirv_shrink::main()
}
