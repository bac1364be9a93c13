fn main() -> std::process::ExitCode {
    mailweir::cli::main()
}
