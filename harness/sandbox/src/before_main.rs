//! Lets an executable that links a library be started again as one of its helpers.

/// Runs `$hook`, a `fn()`, before `main` in every executable that links the calling crate.
/// SIGPIPE is not yet ignored at that point.
#[macro_export]
macro_rules! before_main {
    ($hook:path) => {
        const _: () = {
            extern "C" fn run() {
                $hook()
            }
            #[used]
            #[allow(unsafe_code)]
            #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
            #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
            static HOOK: extern "C" fn() = run;
        };
    };
}
