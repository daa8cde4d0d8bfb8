//! The calls that turn the user's containers into columns.

#[pyo3::pymodule(submodule, name = "columns")]
pub mod module {
    #[pymodule_export]
    use crate::arrow::{ArrowColumn, from_arrow};
    #[pymodule_export]
    use crate::column::{FirstSeen, PyColumn, bfloat16, find_first_two, identities};
    #[pymodule_export]
    use crate::factors::{
        PyFactors, compute_offsets, factorize, factorize_bytes, factorize_jointly,
        factorize_objects, remap_codes,
    };
    #[pymodule_export]
    use crate::identifiers::{hash_rows, hash_texts, mix_hash, normalize_identifier};
    #[pymodule_export]
    use crate::lists::from_list;
}
