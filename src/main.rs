fn main() -> std::process::ExitCode {
    warpweft::os::run_as_launcher().unwrap_or_else(warpweft::cli::main)
}
