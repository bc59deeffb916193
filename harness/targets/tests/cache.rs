//! The cache of bundled builds, with a stand-in for `go` that records its builds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use lockstride_targets::{BuildError, MAIN_PROGRAM, Skip, Target, cache_folder};

const GO: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin
case $1 in
version) echo go1.30 ;;
get) echo "$2" >> "$LOCKSTRIDE_CACHE/calls" ;;
build)
    test ! -e adapter || exit 9
    echo build >> "$LOCKSTRIDE_CACHE/calls"
    touch adapter && chmod +x adapter && test ! -e "$LOCKSTRIDE_CACHE/fail" ;;
esac
"#;

/// Runs `body` in a process of its own, whose PATH and cache are one empty folder.
fn in_empty_cache(test: &str, body: fn(&Path)) {
    if std::env::var_os("INSIDE_CACHE_TEST").is_some() {
        return body(&cache_folder().unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let mut inner = Command::new(std::env::current_exe().unwrap());
    inner.args(["--exact", test]).env("INSIDE_CACHE_TEST", "1");
    let output = inner.env("PATH", folder.path()).env("LOCKSTRIDE_CACHE", folder.path()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
}

fn install_go(folder: &Path, script: &str) {
    fs::write(folder.join("go"), script).unwrap();
    fs::set_permissions(folder.join("go"), fs::Permissions::from_mode(0o755)).unwrap();
}

fn calls(cache: &Path) -> String {
    fs::read_to_string(cache.join("calls")).unwrap()
}

fn go(version: &str) -> Target {
    Target::resolve(&format!("rocketmq-go{version}"), &[]).unwrap()
}

#[test]
fn callers_at_once_share_one_build() {
    in_empty_cache("callers_at_once_share_one_build", |cache| {
        install_go(cache, GO);
        assert!(!go("").is_built());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(go("").build().unwrap()[MAIN_PROGRAM].command.starts_with(cache)));
            }
        });
        assert!(go("").is_built());
        assert_eq!(calls(cache), "build\n");
    });
}

#[test]
fn a_failed_build_is_never_used() {
    in_empty_cache("a_failed_build_is_never_used", |cache| {
        install_go(cache, GO);
        fs::write(cache.join("fail"), "").unwrap();
        assert!(matches!(go("").build(), Err(BuildError::Failed { .. })));
        assert!(!go("").is_built());

        fs::remove_file(cache.join("fail")).unwrap();
        go("").build().unwrap();
        assert_eq!(calls(cache), "build\nbuild\n");
    });
}

#[test]
fn another_version_or_toolchain_gets_its_own_build() {
    in_empty_cache("another_version_or_toolchain_gets_its_own_build", |cache| {
        install_go(cache, GO);
        assert_ne!(go("").build().unwrap(), go("@v2.1.1").build().unwrap());
        assert_eq!(calls(cache), "build\ngithub.com/apache/rocketmq-client-go/v2@v2.1.1\nbuild\n");

        install_go(cache, &GO.replace("1.30", "1.30.1"));
        assert!(!go("").is_built());
    });
}

#[test]
fn with_no_toolchain_each_target_is_a_skip() {
    in_empty_cache("with_no_toolchain_each_target_is_a_skip", |_| {
        for target in Target::bundled() {
            let Err(BuildError::Skip(Skip::MissingTool { install, .. })) = target.build() else {
                panic!("{} is no skip", target.name());
            };
            assert!(install.starts_with("install "), "{install}");
        }
    });
}
