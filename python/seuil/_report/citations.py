"""A description of each interval method, with the publications that define it."""

from typing import NamedTuple

from seuil._intervals import methods


class Citation(NamedTuple):
    label: str
    reference: str


_BELL = Citation(
    "Bell and McCaffrey, 2002",
    "Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with "
    "multi-stage samples. Surv Methodol. 2002;28:169-181.",
)
_BROWN = Citation(
    "Brown et al., 2001",
    "Brown LD, Cai TT, DasGupta A. Interval estimation for a binomial proportion. Stat Sci. "
    "2001;16:101-133.",
)
_DEAN = Citation(
    "Dean and Pagano, 2015",
    "Dean N, Pagano M. Evaluating confidence interval methods for binomial proportions in "
    "clustered surveys. J Surv Stat Methodol. 2015;3:484-503.",
)
_DELONG = Citation(
    "DeLong et al., 1988",
    "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated "
    "receiver operating characteristic curves: a nonparametric approach. Biometrics. "
    "1988;44:837-845.",
)
_FAY = Citation(
    "Fay and Feuer, 1997",
    "Fay MP, Feuer EJ. Confidence intervals for directly standardized rates: a method based on "
    "the gamma distribution. Stat Med. 1997;16:791-801.",
)
_HANLEY = Citation(
    "Hanley and Lippman-Hand, 1983",
    "Hanley JA, Lippman-Hand A. If nothing goes wrong, is everything all right? Interpreting "
    "zero numerators. JAMA. 1983;249:1743-1745.",
)
HOLM = Citation(
    "Holm, 1979",
    "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat. 1979;6:65-70.",
)
_KORN = Citation(
    "Korn and Graubard, 1998",
    "Korn EL, Graubard BI. Confidence intervals for proportions with small expected number of "
    "positive counts estimated from survey data. Surv Methodol. 1998;24:193-201.",
)
_LANG = Citation(
    "Lang, 2008",
    "Lang JB. Score and profile likelihood confidence intervals for contingency table "
    "parameters. Stat Med. 2008;27:5975-5990.",
)
_MERCALDO = Citation(
    "Mercaldo et al., 2007",
    "Mercaldo ND, Lau KF, Zhou XH. Confidence intervals for predictive values with an emphasis "
    "to case-control studies. Stat Med. 2007;26:2170-2183.",
)
_NEWCOMBE_1998 = Citation(
    "Newcombe, 1998",
    "Newcombe RG. Two-sided confidence intervals for the single proportion: comparison of seven "
    "methods. Stat Med. 1998;17:857-872.",
)
_NEWCOMBE_2006 = Citation(
    "Newcombe, 2006",
    "Newcombe RG. Confidence intervals for an effect size measure based on the Mann-Whitney "
    "statistic. Part 2: asymptotic methods and evaluation. Stat Med. 2006;25:559-573.",
)
_OBUCHOWSKI = Citation(
    "Obuchowski, 1997",
    "Obuchowski NA. Nonparametric analysis of clustered ROC curve data. Biometrics. "
    "1997;53:567-578.",
)
_SATTERTHWAITE = Citation(
    "Satterthwaite, 1946",
    "Satterthwaite FE. An approximate distribution of estimates of variance components. "
    "Biometrics Bull. 1946;2:110-114.",
)
_TANGO = Citation(
    "Tango, 1998",
    "Tango T. Equivalence test and confidence interval for the difference in proportions for "
    "the paired-sample design. Stat Med. 1998;17:891-908.",
)
VAN_CALSTER = Citation(
    "Van Calster et al., 2016",
    "Van Calster B, Nieboer D, Vergouwe Y, De Cock B, Pencina MJ, Steyerberg EW. A calibration "
    "hierarchy for risk models was defined: from utopia to empirical data. J Clin Epidemiol. "
    "2016;74:167-176.",
)
_ZEILEIS = Citation(
    "Zeileis et al., 2020",
    "Zeileis A, Köll S, Graham N. Various versatile variances: an object-oriented "
    "implementation of clustered covariances in R. J Stat Softw. 2020;95(1):1-36.",
)
ZOU_DONNER = Citation(
    "Zou and Donner, 2008",
    "Zou GY, Donner A. Construction of confidence limits about effect measures: a general "
    "approach. Stat Med. 2008;27:1693-1702.",
)

_WITH_T = "with Student's t on Satterthwaite's degrees of freedom"
_DESCRIPTIONS = {
    methods.WILSON: ("Wilson's method", [_NEWCOMBE_1998]),
    methods.MODIFIED_WILSON: ("Wilson's method, modified near 0 and 1", [_BROWN]),
    methods.CLOPPER_PEARSON: ("the Clopper-Pearson method", [_NEWCOMBE_1998]),
    methods.EFFECTIVE_WILSON: (
        "Wilson's method on the effective sample size of a delete-one jackknife",
        [_DEAN, _KORN],
    ),
    methods.KORN_GRAUBARD: ("the Clopper-Pearson method on the effective sample size", [_KORN]),
    methods.LOG_RATIO: ("the log method for a likelihood ratio", [_MERCALDO]),
    methods.MOVER: ("the method of variance estimates recovery, MOVER", [ZOU_DONNER]),
    methods.TANGO: ("Tango's score method", [_TANGO]),
    methods.EFFECTIVE_TANGO: ("Tango's score method on the effective sample size", [_TANGO, _KORN]),
    methods.SCORE: ("the multinomial score method", [_LANG]),
    methods.DELONG: (f"DeLong's variance {_WITH_T}", [_DELONG, _SATTERTHWAITE]),
    methods.OBUCHOWSKI: (
        f"the jackknife form of Obuchowski's variance {_WITH_T}",
        [_OBUCHOWSKI, _SATTERTHWAITE],
    ),
    methods.TEXTBOOK_DELONG: ("DeLong's variance", [_DELONG]),
    methods.TEXTBOOK_OBUCHOWSKI: ("Obuchowski's variance with Student's t", [_OBUCHOWSKI]),
    methods.NEWCOMBE: ("Newcombe's score method for the AUC", [_NEWCOMBE_2006]),
    methods.WALD: ("Wald's method", []),
    methods.SANDWICH: ("Wald's method with the sandwich variance", [_ZEILEIS]),
    methods.JACKKNIFE: ("the linearised jackknife variance with Student's t", [_BELL]),
    methods.GAMMA: ("the gamma method for a weighted sum of events", [_FAY]),
    methods.ZERO_COUNT: ("the bound for a kind of case that occurred zero times", [_HANLEY]),
    methods.NOISE_BOUND: ("the triangle inequality over the bins' sampling errors", []),
}


def get_description(method: str) -> tuple[str, list[Citation]]:
    """A phrase for a method's name, which may start with a scale, and the sources to cite."""
    if method in _DESCRIPTIONS:
        return _DESCRIPTIONS[method]
    scale, _, name = method.partition(" ")
    phrase, sources = _DESCRIPTIONS[name]
    return f"{phrase}, on the {scale} scale", sources
