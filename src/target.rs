//! What is under test: the reference, a mutant or a real program.

use std::sync::{Arc, Mutex, PoisonError};

use lockstride_engine::source::unknown;
use lockstride_engine::{Mutant, OwnCode, Subject, Suite, Variant};
use lockstride_models::Rule;
use lockstride_models::journal_ordering::JO_1;
use lockstride_reports::Kind;
use lockstride_targets::BuildError;

use crate::{Error, Registry, journal};

const REFERENCE: &str = "reference";
const VARIANT_PREFIX: &str = "variant:";
const MUTANT_PREFIX: &str = "mutant:";

#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub version: String,
    pub kind: Kind,
    pub about: String,
    pub suites: Vec<String>,
    pub roles: Vec<String>,
    /// How a command names it.
    pub(crate) spelling: String,
    origin: Origin,
}

#[derive(Clone, Debug)]
enum Origin {
    Reference(Option<Variant>),
    Mutant(Mutant),
    Own(OwnCode),
    /// Files that are judged as they are.
    Recordings,
    /// With its programs, once it has been built.
    File(Arc<(lockstride_targets::Target, Mutex<Option<Subject>>)>),
}

impl Target {
    /// The reference, the bundled real targets, the variants and the mutants.
    pub fn all(registry: &Registry) -> Vec<Target> {
        let mutants = registry.mutants().map(|(suite, mutant)| Target::mutant(&**suite, mutant));
        [Target::reference(registry), Target::recordings()]
            .into_iter()
            .chain(Target::bundled())
            .chain(Variant::ALL.map(|variant| Target::of_variant(registry, variant)))
            .chain(mutants)
            .collect()
    }

    pub(crate) fn bundled() -> impl Iterator<Item = Target> {
        lockstride_targets::Target::bundled().into_iter().map(|file| Target::from_file(file.name().into(), file))
    }

    pub fn resolve(wanted: &str, registry: &Registry) -> Result<Target, Error> {
        if wanted == REFERENCE {
            return Ok(Target::reference(registry));
        }
        if wanted == journal::NAME {
            return Ok(Target::recordings());
        }
        if let Some(name) = wanted.strip_prefix(VARIANT_PREFIX) {
            let variant = (Variant::ALL.into_iter().find(|variant| variant.name() == name))
                .ok_or_else(|| Error::Input(unknown("variant", name, Variant::ALL.map(Variant::name))))?;
            return Ok(Target::of_variant(registry, variant));
        }
        if let Some(name) = wanted.strip_prefix(MUTANT_PREFIX) {
            let known = || registry.mutants().map(|(_, mutant)| mutant.name);
            let (suite, mutant) = (registry.mutants().find(|(_, mutant)| mutant.name == name))
                .ok_or_else(|| Error::Input(unknown("mutant", name, known())))?;
            return Ok(Target::mutant(&**suite, mutant));
        }
        let mut file = match registry.suites().iter().find_map(|suite| suite.foreign_target(wanted.as_ref())) {
            Some(foreign) => lockstride_targets::Target::from_foreign(wanted.as_ref(), foreign?)?,
            None => lockstride_targets::Target::resolve(wanted, &[REFERENCE.into(), journal::NAME.into()])?,
        };
        file.check_names(&registry.suite_names(), &registry.roles())?;
        Ok(Target::from_file(wanted.into(), file))
    }

    pub(crate) fn reference(registry: &Registry) -> Target {
        Target {
            name: REFERENCE.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            kind: Kind::Reference,
            about: "Lockstride's own implementation of each suite, which keeps every MUST rule".into(),
            suites: registry.suites().iter().map(|suite| suite.name().into()).collect(),
            roles: registry.roles().into_iter().map(String::from).collect(),
            spelling: REFERENCE.into(),
            origin: Origin::Reference(None),
        }
    }

    fn of_variant(registry: &Registry, variant: Variant) -> Target {
        let name = format!("{VARIANT_PREFIX}{}", variant.name());
        let (about, origin) = (variant.about().into(), Origin::Reference(Some(variant)));
        Target { spelling: name.clone(), name, about, origin, ..Target::reference(registry) }
    }

    /// Which lawful variant of the reference it is, if it is one.
    pub fn variant(&self) -> Option<Variant> {
        match self.origin {
            Origin::Reference(variant) => variant,
            _ => None,
        }
    }

    pub(crate) fn recordings() -> Target {
        Target {
            name: journal::NAME.into(),
            version: journal::AERON_VERSION.into(),
            kind: Kind::Real,
            about: journal::ABOUT.into(),
            suites: vec![JO_1.suite.into()],
            roles: vec![JO_1.role.into()],
            spelling: journal::NAME.into(),
            origin: Origin::Recordings,
        }
    }

    /// Whether it is a bundled target whose package does not resolve everywhere, so that no test of ours runs it.
    pub fn is_by_hand(&self) -> bool {
        self.file().is_some_and(|file| file.is_by_hand())
    }

    /// Whether it is files that are read. Such a target plays no scenario.
    pub fn is_recorded(&self) -> bool {
        matches!(self.origin, Origin::Recordings)
    }

    fn mutant(suite: &dyn Suite, mutant: Mutant) -> Target {
        let name = format!("{MUTANT_PREFIX}{}", mutant.name);
        Target {
            version: env!("CARGO_PKG_VERSION").into(),
            kind: Kind::Mutant,
            about: mutant.about.into(),
            suites: vec![suite.name().into()],
            roles: mutant.rules.iter().take(1).map(|rule| rule.role.into()).collect(),
            spelling: name.clone(),
            name,
            origin: Origin::Mutant(mutant),
        }
    }

    pub(crate) fn own(name: String, code: OwnCode) -> Target {
        Target {
            version: "local".into(),
            kind: Kind::Real,
            about: "Rust code in the test's own process".into(),
            suites: code.suites.clone(),
            roles: vec![code.role.clone()],
            spelling: name.clone(),
            name,
            origin: Origin::Own(code),
        }
    }

    fn from_file(spelling: String, file: lockstride_targets::Target) -> Target {
        Target {
            name: file.name().into(),
            version: file.version().into(),
            kind: file.kind(),
            about: file.description().into(),
            suites: file.suites().into(),
            roles: file.roles().into(),
            spelling,
            origin: Origin::File(Arc::new((file, Mutex::default()))),
        }
    }

    /// The rules that must catch a mutant.
    pub fn caught_by(&self) -> &'static [&'static Rule] {
        match self.origin {
            Origin::Mutant(mutant) => mutant.rules,
            _ => &[],
        }
    }

    pub(crate) fn file(&self) -> Option<&lockstride_targets::Target> {
        match &self.origin {
            Origin::File(file) => Some(&file.0),
            _ => None,
        }
    }

    pub(crate) fn own_code(&self) -> Option<&OwnCode> {
        match &self.origin {
            Origin::Own(code) => Some(code),
            _ => None,
        }
    }

    /// What its verdicts are and are not about, if its target file says.
    pub fn scope(&self) -> Option<&str> {
        self.file()?.scope()
    }

    pub(crate) fn plays(&self, suite: &str, role: &str) -> bool {
        self.suites.iter().any(|own| own == suite) && self.roles.iter().any(|own| own == role)
    }

    pub(crate) fn needs_build(&self) -> bool {
        self.file().is_some_and(|file| !file.is_built())
    }

    pub(crate) fn build(&self) -> Result<Subject, BuildError> {
        Ok(match &self.origin {
            Origin::Reference(_) => Subject::Reference,
            Origin::Mutant(mutant) => Subject::Mutant(mutant.name),
            Origin::Own(_) | Origin::Recordings => Subject::Real(Arc::default()),
            Origin::File(file) => match &mut *file.1.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(subject) => subject.clone(),
                unbuilt => unbuilt.insert(Subject::Real(Arc::new(file.0.build()?))).clone(),
            },
        })
    }
}
