//! One rule's state for every task.

use serde::{Deserialize, Serialize};

use super::rule::Rule;
use super::rules::{AnyRule, Auto, RuleSpec, Tuning};
use crate::Result;
use crate::error::ensure;
use crate::snapshot::{format1, renewed};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExpertPool {
    spec: RuleSpec,
    /// The state of a task that has not been learned yet, or of all tasks if the rule shares them.
    common: AnyRule,
    own: Vec<AnyRule>,
}

impl ExpertPool {
    /// `prior` need not sum to 1.
    pub fn new(spec: RuleSpec, prior: &[f64]) -> Result<Self> {
        let total: f64 = prior.iter().sum();
        ensure!(
            total > 0.0 && total.is_finite() && prior.iter().all(|&mass| mass >= 0.0),
            "the prior must be finite, not negative, and not all zero"
        );
        let common = spec.build(&prior.iter().map(|mass| mass / total).collect::<Vec<_>>());
        ensure!(common.is_valid(prior.len()), "the rule's settings are out of range");
        Ok(Self { spec, common, own: Vec::new() })
    }

    pub fn from_format1(old: &format1::ExpertPool) -> Result<Self> {
        let format1::AnyRule::Auto(auto) = &old.common else { return renewed(old) };
        let common = AnyRule::Auto(Auto::from_format1(auto)?.into());
        Ok(Self { spec: RuleSpec::Auto(Tuning::default()), common, own: Vec::new() })
    }

    pub fn renew(&mut self) {
        if let AnyRule::Auto(auto) = &mut self.common {
            auto.renew();
        }
    }

    #[inline(always)]
    pub fn spec(&self) -> &RuleSpec {
        &self.spec
    }

    #[inline(always)]
    pub fn for_weights(&self, task: usize) -> &AnyRule {
        self.own.get(task).unwrap_or(&self.common)
    }

    #[inline(always)]
    pub fn for_learning(&mut self, task: usize) -> &mut AnyRule {
        if task >= self.own.len() && !self.spec.abilities().shares_tasks {
            self.own.resize(task + 1, self.common.clone());
        }
        self.own.get_mut(task).unwrap_or(&mut self.common)
    }

    pub fn add_expert(&mut self) {
        self.own.iter_mut().chain([&mut self.common]).for_each(Rule::add_expert);
    }

    pub fn regret_bound(&self) -> Option<f64> {
        self.common.regret_bound()
    }

    pub fn is_valid(&self, experts: usize) -> bool {
        let kind = std::mem::discriminant(&self.spec.build(&[1.0]));
        let mut rules = self.own.iter().chain([&self.common]);
        experts > 0
            && rules.all(|rule| std::mem::discriminant(rule) == kind && rule.is_valid(experts))
    }
}
