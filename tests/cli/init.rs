//! `lockstride init`.

use lockstride::{Registry, Target};

use crate::Desk;

#[test]
fn each_bundled_target_gives_a_target_file_and_a_scenario_that_work() {
    for bundled in lockstride_targets::Target::bundled() {
        let desk = Desk::new();
        desk.run(&format!("init {} mine", bundled.name())).exits(0).says("To judge your own");
        let copy = Target::resolve(desk.path("mine/target.toml").to_str().unwrap(), &Registry::bundled()).unwrap();
        assert_eq!((copy.name.as_str(), copy.version.as_str()), (bundled.name(), "local"));
        assert!(desk.read("mine/scenario.toml").contains("# When all faults heal"));
        desk.run("run reference --scenario mine/scenario.toml --seeds 1").exits(0);
    }
}

#[test]
fn the_workflow_allows_the_sandbox_and_uploads_cases_from_the_right_folder() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path(".git")).unwrap();
    desk.run("init rocketmq-rust 'tools/${{ x }}'").exits(0).says("--known 'tools/${{ x }}/known.toml'");
    assert!(desk.path("tools/${{ x }}/Cargo.toml").exists());
    let workflow = desk.read("tools/${{ x }}/.github/workflows/lockstride.yml");
    let folder = r#"working-directory: "./tools/${{ '${{' }} x }}""#;
    for words in
        ["pull_request:", "apparmor_restrict_unprivileged_userns=0", "upload-artifact", "--known known.toml", folder]
    {
        assert!(workflow.contains(words), "{words} is not in:\n{workflow}");
    }
}

#[test]
fn another_release_is_fetched_and_excused_nothing() {
    let desk = Desk::new();
    desk.run("init rocketmq-go@2.1.0 .").exits(0);
    let file = desk.read("target.toml");
    assert!(file.contains("rocketmq-client-go/v2@v2.1.0") && !file.contains("other-version"), "{file}");
    assert!(!desk.path("known.toml").exists());
}

#[test]
fn nothing_is_replaced() {
    let desk = Desk::new();
    desk.write("main.go", "mine");
    desk.run("init rocketmq-go .").exits(2).says("main.go exists already");
    desk.run("init rocketmq-go main.go").exits(2).says("is not a folder");
    desk.run("init reference x").exits(2).says("only a bundled real target");
    assert_eq!((desk.read("main.go").as_str(), desk.path(".").read_dir().unwrap().count()), ("mine", 1));
}
