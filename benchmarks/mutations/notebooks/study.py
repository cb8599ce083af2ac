# type: ignore
# ruff: noqa: B018
# %%
import json
import os
import time

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report, confusion_matrix, roc_auc_score, roc_curve
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SEED = 42
TEST_SIZE = 0.25
THRESHOLD = 0.4

# %%
df = pd.read_csv("data/churn.csv")
print(df.shape)
df.describe().round(2)

# %%
df.groupby("plan").agg(
    customers=("churned", "count"), churn=("churned", "mean"), fee=("monthly_fee", "median")
).sort_values("churn", ascending=False)


# %%
def add_features(frame):
    frame = frame.copy()
    frame["is_new"] = (frame.tenure <= 6).astype(int)
    frame["complains"] = (frame.tickets > 2).astype(int)
    frame["fee_per_hour"] = frame.monthly_fee / (frame.usage_hours + 1)
    frame["usage_gap"] = frame.usage_hours - frame.groupby("plan").usage_hours.transform("mean")
    return frame


# %%
data = add_features(df[(df.tenure > 0) & (df.age >= 18)])
data["monthly_fee"] = data.monthly_fee.clip(upper=data.monthly_fee.quantile(0.99))
X = data.drop(columns=["customer_id", "churned"])
y = data["churned"]

# %%
X_train, X_test, y_train, y_test = train_test_split(
    X, y, test_size=TEST_SIZE, stratify=y, random_state=SEED
)
print(f"train {len(X_train)}, test {len(X_test)}, churn {y_train.mean():.1%}")

# %%
numeric = [c for c in X.columns if c != "plan"]
prep = ColumnTransformer(
    [
        ("num", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric),
        ("cat", OneHotEncoder(handle_unknown="ignore"), ["plan"]),
    ]
)
logit = Pipeline([("prep", prep), ("clf", LogisticRegression(max_iter=200))])

# %%
scores = cross_val_score(logit, X_train, y_train, cv=4, scoring="roc_auc")
print(f"CV AUC {scores.mean():.3f} +/- {scores.std():.3f} (worst fold {scores.min():.3f})")

# %%
start = time.time()
search = GridSearchCV(logit, {"clf__C": [0.01, 0.1, 1.0]}, cv=3, scoring="roc_auc")
search.fit(X_train, y_train)
print(f"Search took {time.time() - start:.3f}s")
print("Best:", search.best_params_)

# %%
cv_table = pd.DataFrame(search.cv_results_)
cv_table[["param_clf__C", "mean_test_score", "std_test_score"]].sort_values(
    "mean_test_score", ascending=False
)

# %%
forest = Pipeline(
    [
        ("prep", prep),
        ("clf", RandomForestClassifier(40, max_depth=6, min_samples_leaf=5, random_state=SEED)),
    ]
)
forest.fit(X_train, y_train)

# %%
models = {"logistic": search.best_estimator_, "forest": forest}
proba = {name: model.predict_proba(X_test)[:, 1] for name, model in models.items()}
auc = {name: roc_auc_score(y_test, p) for name, p in proba.items()}
winner = max(auc, key=auc.get)
for name, value in sorted(auc.items(), key=lambda item: item[1], reverse=True):
    print(f"{name:10s} AUC {value:.3f}")

# %%
pred = (proba[winner] >= THRESHOLD).astype(int)
print(classification_report(y_test, pred, target_names=["stayed", "churned"], digits=3))
confusion_matrix(y_test, pred)

# %%
plt.figure(figsize=(4, 4))
for name, p in proba.items():
    fpr, tpr, _ = roc_curve(y_test, p)
    plt.plot(fpr, tpr, lw=2, label=f"{name} ({auc[name]:.2f})")
plt.plot([0, 1], [0, 1], "k--", alpha=0.5)
plt.xlabel("False positive rate")
plt.ylabel("True positive rate")
plt.legend(fontsize=9)
plt.show()

# %%
importance = pd.Series(
    forest["clf"].feature_importances_, index=forest["prep"].get_feature_names_out()
)
importance.nlargest(8).sort_values().plot.barh(title="What the forest uses", figsize=(5, 3))


# %%
def profit(p, cutoff, offer=20, saved_value=90):
    contacted = p > cutoff
    return saved_value * (contacted & (y_test == 1)).sum() - offer * contacted.sum()


cutoffs = np.linspace(0.1, 0.9, 17)
profits = np.array([profit(proba[winner], c) for c in cutoffs])
best_cutoff = cutoffs[profits.argmax()]
best_cutoff

# %%
os.makedirs("out", exist_ok=True)
at_risk = data.loc[X_test.index, ["customer_id", "plan"]].assign(risk=proba[winner].round(3))
at_risk = at_risk[at_risk.risk > 0.6].sort_values("risk", ascending=False)
at_risk.to_csv("out/at_risk.csv", index=False)

with open("out/metrics.json", "w") as f:
    json.dump({"model": winner, "auc": round(auc[winner], 4), "profit": int(profits.max())}, f)
joblib.dump(forest, "out/forest.joblib")
